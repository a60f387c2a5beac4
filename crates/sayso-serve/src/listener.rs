//! Accepts connections, up to a cap, and serves HTTP/1.1 on each until it ends or stalls.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use sayso::Guard;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::patience::{TimedBody, TimedWrites};
use crate::tls::Tls;
use crate::{Error, say};

const LARGEST_HEAD: usize = 64 * 1024;
const BACKLOG: u32 = 4096;
const FULL: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// A port that is listened on.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    guard: Guard,
    pub(crate) tls: Option<Arc<Tls>>,
    pub(crate) connections: Arc<Connections>,
}

#[derive(Default)]
pub(crate) struct Connections {
    pub open: Gauge,
    pub refused: Counter,
    closing: CancellationToken,
    /// Has a receiver for each connection.
    alive: watch::Sender<()>,
}

/// A connection's place under the cap.
struct Seat {
    connections: Arc<Connections>,
    _alive: watch::Receiver<()>,
}

#[derive(Clone, Copy)]
struct Timeouts {
    head: Duration,
    stall: Duration,
}

impl Listener {
    /// Listens on `address`, under the limits of `[serve]`.
    pub fn bind(guard: &Guard, address: SocketAddr) -> Result<Self, Error> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this would let another program take the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
        };
        let (address, socket) = listen().map_err(|cause| Error::Listen(address, cause))?;
        Ok(Self { socket, address, guard: guard.clone(), tls: None, connections: Arc::default() })
    }

    /// The address, with the port that was chosen.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `routes` until the future is dropped.
    pub async fn serve(self, routes: Router) {
        let routes = Arc::new(TowerToHyperService::new(routes));
        self.serve_with(move |request| routes.call(request)).await;
    }

    pub(crate) async fn serve_with<F>(self, handle: impl Fn(Request) -> F + Clone + Send + 'static)
    where
        F: Future<Output = Result<Response, Infallible>> + Send + 'static,
    {
        while let Some(accepted) = self.connections.closing.run_until_cancelled(self.socket.accept()).await {
            match accepted {
                Ok((stream, _)) => self.take(stream, handle.clone()),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                // No file descriptor is free, most likely, and trying again at once would spin.
                Err(error) => {
                    say(format_args!("cannot accept a connection: {error}"));
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    fn take<F>(&self, stream: TcpStream, handle: impl Fn(Request) -> F + Send + 'static)
    where
        F: Future<Output = Result<Response, Infallible>> + Send + 'static,
    {
        let settings = &self.guard.config().serve;
        if self.connections.open.get() >= i64::from(settings.max_connections.get()) {
            self.connections.refused.inc();
            // A handshake for the sake of a refusal would be the very work that the cap is there to spare.
            if let (None, Ok(mut stream)) = (&self.tls, stream.into_std()) {
                let _ = stream.write(FULL);
            }
            return;
        }
        let seconds = |count: std::num::NonZeroU16| Duration::from_secs(count.get().into());
        let timeouts = Timeouts { head: seconds(settings.header_seconds), stall: seconds(settings.stall_seconds) };
        let (seat, acceptor) = (Seat::new(&self.connections), self.tls.as_ref().map(|tls| tls.acceptor()));
        // A connection that cannot be tuned has been reset already, and fails at its first read.
        let _ = tune(&stream, timeouts.stall);
        let stream = TimedWrites::new(stream, timeouts.stall);
        tokio::spawn(async move {
            let Some(acceptor) = acceptor else { return converse(stream, handle, timeouts, seat).await };
            let handshake = timeout(timeouts.stall, Box::pin(acceptor.accept(stream)));
            if let Some(Ok(Ok(stream))) = seat.connections.closing.run_until_cancelled(handshake).await {
                Box::pin(converse(stream, handle, timeouts, seat)).await;
            }
        });
    }
}

async fn converse<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handle: impl Fn(Request) -> F,
    timeouts: Timeouts,
    seat: Seat,
) where
    F: Future<Output = Result<Response, Infallible>>,
{
    let service = service_fn(move |request: Request<Incoming>| {
        handle(request.map(|body| Body::new(TimedBody::new(body, timeouts.stall))))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeouts.head).max_header_size(LARGEST_HEAD);
    let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
    // A token of its own, since all who wait on one token share a lock.
    if seat.connections.closing.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// Small events go out at once, and the kernel finds out when a peer has vanished.
fn tune(stream: &TcpStream, stall: Duration) -> std::io::Result<()> {
    /// Linux takes no more than 32,767 seconds.
    const LONGEST: Duration = Duration::from_secs(7200);

    let (socket, stall) = (SockRef::from(stream), stall.min(LONGEST));
    socket.set_tcp_nodelay(true)?;
    // No probe is sent while data awaits its acknowledgement.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(2 * stall))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(stall).with_interval(stall.min(Duration::from_secs(5))))
}

impl Connections {
    /// Accepts no more, and returns once each connection has sent the response that it is on.
    pub async fn close(&self) {
        self.closing.cancel();
        self.alive.closed().await;
    }
}

impl Seat {
    fn new(connections: &Arc<Connections>) -> Self {
        connections.open.inc();
        Self { connections: connections.clone(), _alive: connections.alive.subscribe() }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.connections.open.dec();
    }
}
