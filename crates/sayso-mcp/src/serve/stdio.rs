//! Serves the program that started the gateway, on standard input and output.

use std::sync::Arc;
use std::time::Duration;

use sayso_oauth::Caller;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{BACKLOG, as_batch, hand_over, host, is_response};
use crate::relay::{Client, Session, Sink, Transport};
use crate::wire::{Lines, Message};
use crate::{Error, Gateway, Server};

/// How long the requests in flight may take once the client has closed its end.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

/// Guards `server`, or with none all configured servers, until the client goes away or the process is told to end.
///
/// Requests that name no conversation belong to `conversation`; with none, to one of this process's own.
pub fn serve_stdio(gateway: &Gateway, server: Option<Server>, conversation: Option<String>) -> Result<(), Error> {
    let merged = server.is_none();
    let servers = server.map_or_else(|| Server::configured(&gateway.guard.config()), |server| Ok(vec![server]))?;
    if servers.is_empty() {
        return Err(Error::NoServers);
    }
    let conversation = conversation.map_or_else(|| crate::random_id().map(|id| format!("mcp-{id}")), Ok)?;
    // One thread: a message passes from pipe to pipe without waking another.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let (standing, outbox) = mpsc::channel(BACKLOG);
        let client =
            Client { transport: Transport::Stdio, caller: Caller::local(), conversation, standing: standing.clone() };
        let session = Session::new(gateway, servers, merged, client);
        let served = serve(&session, gateway.settings.max_message_bytes, standing, outbox).await;
        session.end();
        session.finished().await;
        served
    });
    // A terminal is read by a thread that would wait for another line.
    runtime.shutdown_background();
    gateway.log.flush();
    served
}

async fn serve(session: &Arc<Session>, limit: usize, sink: Sink, outbox: mpsc::Receiver<Message>) -> Result<(), Error> {
    let told_to_end = host::told_to_end()?;
    session.launch_early().await?;
    let (batches, batch_outbox) = mpsc::unbounded_channel();
    let writing = tokio::spawn(write(host::output(), outbox, batch_outbox));
    tokio::spawn(read(session.clone(), Lines::new(host::input(), limit), sink, batches));
    tokio::select! {
        () = told_to_end => {}
        _ = writing => {}
    }
    Ok(())
}

async fn read(
    session: Arc<Session>,
    mut lines: Lines<impl AsyncRead + Unpin>,
    sink: Sink,
    batches: mpsc::UnboundedSender<String>,
) {
    while let Some(frame) = lines.next().await {
        let (messages, is_batch) = frame.parse();
        if is_batch {
            let (own_sink, replies) = mpsc::channel(BACKLOG);
            let complaints = hand_over(&session, messages, &own_sink);
            tokio::spawn(collect(replies, complaints, sink.clone(), batches.clone()));
        } else {
            for complaint in hand_over(&session, messages, &sink) {
                drop(sink.send(complaint).await);
            }
        }
    }
    session.hang_up();
    drop(timeout(LAST_REQUESTS, session.idle()).await);
    session.end();
}

/// Answers a batch in one piece, once its last request has ended.
async fn collect(
    mut replies: mpsc::Receiver<Message>,
    mut responses: Vec<Message>,
    sink: Sink,
    batches: mpsc::UnboundedSender<String>,
) {
    while let Some(message) = replies.recv().await {
        if is_response(&message) { responses.push(message) } else { drop(sink.send(message).await) }
    }
    if !responses.is_empty() {
        drop(batches.send(as_batch(&responses)));
    }
}

/// The only writer of standard output. It ends once all is written and the reader has ended.
async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut outbox: mpsc::Receiver<Message>,
    mut batches: mpsc::UnboundedReceiver<String>,
) -> Option<()> {
    loop {
        let mut line = tokio::select! {
            biased;
            Some(message) = outbox.recv() => message.into_text(),
            batch = batches.recv() => batch?,
        };
        line.push('\n');
        output.write_all(line.as_bytes()).await.ok()?;
        output.flush().await.ok()?;
    }
}
