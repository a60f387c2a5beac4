//! Moves bodies between client and provider, within the limits of size and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_LENGTH;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use sayso::config::ProxySettings;
use sayso::{Guard, Room};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::buffer::Buffer;
use crate::client::header;
use crate::failure::Failure;
use crate::judge::Gatekeeper;
use crate::reply::Filter;

/// A stream is never silent for longer than this.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// A length that is merely announced reserves no more memory than this.
const MOST_RESERVED: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    time: Duration,
}

impl Limits {
    pub fn new(settings: &ProxySettings) -> Self {
        Self { bytes: settings.max_message_bytes, time: Duration::from_secs(settings.timeout_seconds.get().into()) }
    }

    /// What the provider sends next.
    pub async fn wait_for<T>(self, next: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        Ok(timeout(self.time, next).await.map_err(|_| self.too_slow(StatusCode::GATEWAY_TIMEOUT, "the provider"))??)
    }

    pub async fn whole_request(self, guard: &Guard, headers: &HeaderMap, body: Body) -> Result<(Bytes, Room), Failure> {
        let mut chunks =
            body.into_data_stream().map(|chunk| chunk.map_err(|_| Failure::of_request("the request broke off")));
        let reading = async {
            let mut room = guard.room(0)?;
            let whole = self.gather(headers, &mut chunks, Some(&mut room), StatusCode::PAYLOAD_TOO_LARGE).await;
            let whole = whole.map(|whole| (whole, room));
            // A client that is still sending would see a broken connection, and not why.
            while whole.as_ref().is_err_and(Failure::is_for_lack_of_room) && matches!(chunks.next().await, Some(Ok(_)))
            {
            }
            whole
        };
        timeout(self.time, reading).await.map_err(|_| self.too_slow(StatusCode::REQUEST_TIMEOUT, "the request"))?
    }

    pub async fn whole_reply(self, headers: &HeaderMap, response: reqwest::Response) -> Result<Bytes, Failure> {
        let chunks = response.bytes_stream().map(|chunk| Ok(chunk?));
        let whole = timeout(self.time, self.gather(headers, chunks, None, StatusCode::BAD_GATEWAY)).await;
        whole.map_err(|_| self.too_slow(StatusCode::GATEWAY_TIMEOUT, "the provider"))?
    }

    async fn gather(
        self,
        headers: &HeaderMap,
        mut chunks: impl Stream<Item = Result<Bytes, Failure>> + Unpin,
        mut room: Option<&mut Room>,
        if_too_large: StatusCode,
    ) -> Result<Bytes, Failure> {
        let too_large =
            || Failure::new(if_too_large, format_args!("a message is over proxy.max_message_bytes ({})", self.bytes));
        let mut fits = |length: usize| {
            (length <= self.bytes).then_some(()).ok_or_else(too_large)?;
            room.iter_mut().try_for_each(|room| room.grow_to(length))?;
            Ok::<_, Failure>(length)
        };
        let announced = header(headers, CONTENT_LENGTH.as_str()).and_then(|length| length.parse().ok());
        let mut whole = Buffer::with_room(fits(announced.unwrap_or(0))?.min(MOST_RESERVED));
        while let Some(chunk) = chunks.next().await.transpose()? {
            fits(whole.0.len() + chunk.len())?;
            whole.0.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }

    fn too_slow(self, status: StatusCode, who: &str) -> Failure {
        Failure::new(status, format_args!("{who} took over proxy.timeout_seconds ({})", self.time.as_secs()))
    }

    /// The reply's body as it is. A task of its own lets go of the provider even if the client reads no more.
    pub fn pass(self, mut response: reqwest::Response) -> Body {
        let (sender, receiver) = mpsc::channel(4);
        tokio::spawn(async move {
            while let Some(Ok(chunk)) = self.next_for(&sender, &mut response).await {
                let is_last = chunk.is_none();
                if sender.send_timeout(chunk, self.time).await.is_err() || is_last {
                    return;
                }
            }
        });
        // A reply that broke off must not look whole.
        Body::from_stream(stream::try_unfold(receiver, async |mut receiver| {
            let chunk = receiver.recv().await.ok_or("the provider's reply broke off")?;
            Ok::<_, &str>(chunk.map(|chunk| (chunk, receiver)))
        }))
    }

    /// The reply's events, filtered. They are kept alive while the filter waits for a person.
    pub fn stream(self, mut filter: Filter, mut judge: Gatekeeper, mut response: reqwest::Response) -> Body {
        let (keep_alive, presence) = (filter.keep_alive(), judge.presence());
        let (sender, receiver) = mpsc::channel::<String>(64);
        let work = async move {
            let mut events = String::new();
            if let Err(failure) = self.filter_all(&mut filter, &mut judge, &mut response, &sender, &mut events).await {
                events += &failure.into_event(filter.provider());
            }
            drop(response);
            self.flush(&sender, &mut events).await;
        };
        tokio::spawn(opentelemetry::context::FutureExt::with_current_context(work));
        Body::from_stream(stream::unfold((receiver, presence), move |mut state: (_, Arc<()>)| async move {
            let events = timeout(KEEP_ALIVE, state.0.recv()).await.unwrap_or_else(|_| Some(keep_alive.into()));
            Some((Ok::<_, std::convert::Infallible>(events?), state))
        }))
    }

    async fn filter_all(
        self,
        filter: &mut Filter,
        judge: &mut Gatekeeper,
        response: &mut reqwest::Response,
        sender: &mpsc::Sender<String>,
        events: &mut String,
    ) -> Result<(), Failure> {
        while let Some(chunk) = self.next_for(sender, response).await {
            let Some(chunk) = chunk? else { return filter.finish(judge, events) };
            filter.feed(&chunk)?;
            // Text must not wait behind a question that came in the same chunk.
            while filter.advance(judge, events)? {
                if !self.flush(sender, events).await {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The provider's next chunk, unless the client goes first.
    async fn next_for<T>(
        self,
        client: &mpsc::Sender<T>,
        response: &mut reqwest::Response,
    ) -> Option<Result<Option<Bytes>, Failure>> {
        tokio::select! {
            chunk = self.wait_for(response.chunk()) => Some(chunk),
            () = client.closed() => None,
        }
    }

    /// Says whether the client is still reading.
    async fn flush(self, client: &mpsc::Sender<String>, events: &mut String) -> bool {
        events.is_empty() || client.send_timeout(std::mem::take(events), self.time).await.is_ok()
    }
}
