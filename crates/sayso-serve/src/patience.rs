//! Gives up on a peer that sends or reads next to nothing.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// Fewer bytes of a body than this are no progress, or a byte now and then would keep a connection for ever.
const HEADWAY: usize = 1024;

/// Runs from the first wait, so a peer that never makes us wait costs no timer.
struct Patience {
    allowance: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Patience {
    fn new(allowance: Duration) -> Self {
        Self { allowance, timer: None }
    }

    fn renew(&mut self) {
        self.timer = None;
    }

    fn poll_spent(&mut self, context: &mut Context<'_>) -> Poll<io::Error> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.allowance)));
        timer.as_mut().poll(context).map(|()| io::Error::new(io::ErrorKind::TimedOut, "the peer stalled"))
    }
}

/// A request's body, which fails if it stalls.
pub struct TimedBody {
    body: Incoming,
    patience: Patience,
    received: usize,
}

impl TimedBody {
    pub fn new(body: Incoming, allowance: Duration) -> Self {
        Self { body, patience: Patience::new(allowance), received: 0 }
    }
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            return self.patience.poll_spent(context).map(|error| Some(Err(error)));
        };
        self.received += frame.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum::<usize>();
        if self.received >= HEADWAY {
            self.received = 0;
            self.patience.renew();
        }
        Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A connection whose writes fail if the peer stops reading.
pub struct TimedWrites {
    stream: TcpStream,
    patience: Patience,
}

impl TimedWrites {
    pub fn new(stream: TcpStream, allowance: Duration) -> Self {
        Self { stream, patience: Patience::new(allowance) }
    }

    fn timed(&mut self, written: Poll<io::Result<usize>>, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            return self.patience.poll_spent(context).map(Err);
        }
        self.patience.renew();
        written
    }
}

impl AsyncRead for TimedWrites {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for TimedWrites {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.timed(written, context)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.timed(written, context)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
