//! A server that runs as a child process.

use std::ffi::{OsStr, OsString};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use sayso::{ExposeSecret, SecretString};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Context;
use super::family::Family;
use super::link::{Link, Wire};
use crate::wire::{Fault, Lines};

const LONGEST_LOG_LINE: u64 = 16 * 1024;
const WRITTEN_AT_ONCE: usize = 64 * 1024;

/// How long to go on reading from a process that has exited. Its children may keep the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub(super) fn launch(
    context: &Arc<Context>,
    program: &OsStr,
    arguments: &[OsString],
    credentials: &[(String, SecretString)],
) -> Result<Arc<Link>, Fault> {
    // Windows finds `npx.cmd` only by its whole name.
    #[cfg(windows)]
    let program = &which::which(program).map_or_else(|_| program.to_owned(), Into::into);
    let unconfinable = |cause| context.fault(format_args!("could not be confined: {cause}"));
    let mut command = match confining(context, credentials).map_err(unconfinable)? {
        Some(mut sayso) => {
            sayso.arg(program);
            Command::from(sayso)
        }
        None => Command::new(program),
    };
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A server inherits the environment, but for the credentials that sayso hands out itself.
    for variable in context.guard.credential_variables() {
        command.env_remove(variable);
    }
    command.envs(&context.server.env).envs(credentials.iter().map(|(name, value)| (name, value.expose_secret())));
    let failed = |cause| context.fault(format_args!("could not start: {}: {cause}", program.display()));
    let mut family = Family::spawn(command).map_err(failed)?;
    let (stdin, stdout, stderr) = family.pipes().ok_or_else(|| failed(std::io::ErrorKind::BrokenPipe.into()))?;

    #[cfg(unix)]
    crate::support::widen(&stdout);

    let (input, outbox) = mpsc::unbounded_channel();
    let link = Link::new(context, Wire::Process(input));
    let reading = tokio::spawn(read(stdout, link.clone()));
    let logging = tokio::spawn(relay_log(stderr, context.clone()));
    let writing = tokio::spawn(write(stdin, outbox, link.clone()));
    let (watched, unfinished) = (link.clone(), context.unfinished.subscribe());
    tokio::spawn(async move {
        let mut reading = reading;
        let exit = tokio::select! {
            () = watched.closed.cancelled() => None,
            status = family.exited() => {
                drop(timeout(LAST_WORDS, &mut reading).await);
                status
            }
            _ = &mut reading => timeout(LAST_WORDS, family.exited()).await.ok().flatten(),
        };
        watched.close(match exit {
            Some(status) => watched.context.fault(format_args!("exited ({status})")),
            None => watched.context.fault("closed its output"),
        });
        family.end().await;
        drop(timeout(LAST_WORDS, logging).await);
        reading.abort();
        writing.abort();
        drop(unfinished);
    });
    Ok(link)
}

/// The start of a command that runs the server confined, if its settings say so.
fn confining(
    context: &Context,
    credentials: &[(String, SecretString)],
) -> Result<Option<std::process::Command>, sayso_confine::Error> {
    let (config, name) = (context.guard.config(), context.server.name());
    let allowances = config.servers.get(name).and_then(|server| server.sandbox.as_ref()?.allowances());
    let variables = context.server.env.keys().chain(credentials.iter().map(|(name, _)| name)).cloned();
    allowances
        .map(|allowances| sayso_confine::server_command(context.guard.home(), name, allowances, variables.collect()))
        .transpose()
}

async fn read(stdout: ChildStdout, link: Arc<Link>) {
    let mut lines = Lines::new(stdout, link.context.limits.max_message_bytes);
    while let Some(frame) = lines.next().await {
        link.receive(frame, None).await;
    }
}

/// Closes the server's input, which asks it to exit, once the link is closed and all is written.
async fn write(mut stdin: ChildStdin, mut outbox: mpsc::UnboundedReceiver<String>, link: Arc<Link>) {
    loop {
        let mut line = tokio::select! {
            biased;
            Some(line) = outbox.recv() => line,
            () = link.closed.cancelled() => return,
        };
        line.push('\n');
        // What has queued meanwhile goes in the same write, and wakes the server once.
        while line.len() < WRITTEN_AT_ONCE
            && let Ok(next) = outbox.try_recv()
        {
            line.extend([&next, "\n"]);
        }
        if stdin.write_all(line.as_bytes()).await.is_err() {
            // If it has exited, its status is the better explanation.
            tokio::time::sleep(LAST_WORDS * 2).await;
            return link.close(link.context.fault("closed its input"));
        }
    }
}

async fn relay_log(stderr: ChildStderr, context: Arc<Context>) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr).take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        context.relay_log(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
        line.clear();
    }
}
