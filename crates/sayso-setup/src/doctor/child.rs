//! A process that the doctor talks to in lines of JSON, under a deadline.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// The first start of a server may have to download it.
const DEADLINE: Duration = Duration::from_secs(90);
const TO_EXIT: Duration = Duration::from_secs(10);
const MOST_OUTPUT: u64 = 64 << 20;

pub(super) struct Child {
    process: std::process::Child,
    output: Receiver<String>,
    complaints: Receiver<String>,
    deadline: Instant,
    requests: u32,
}

pub(super) struct Ending {
    /// None if it had to be killed.
    pub status: Option<ExitStatus>,
    pub output: String,
    /// The last lines of standard error.
    pub complaint: String,
}

impl Child {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (output, complaints) = (lines(process.stdout.take()), lines(process.stderr.take()));
        Ok(Self { process, output, complaints, deadline: Instant::now() + DEADLINE, requests: 0 })
    }

    /// A process that has gone shows in its ending, not here.
    pub fn send(&mut self, message: &Value) {
        if let Some(input) = &mut self.process.stdin {
            let _ = input.write_all(format!("{message}\n").as_bytes());
        }
    }

    /// The result of a JSON-RPC request, or why there is none.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.requests += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
        loop {
            let line = self.output.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
            let line = line.map_err(|why| match why {
                RecvTimeoutError::Timeout => format!("it gave no answer in {} seconds", DEADLINE.as_secs()),
                RecvTimeoutError::Disconnected => "it exited".to_owned(),
            })?;
            let reply: Value = serde_json::from_str(&line).unwrap_or_default();
            if reply.get("id") == Some(&json!(self.requests)) && reply.get("method").is_none() {
                let message = reply.pointer("/error/message").and_then(Value::as_str).unwrap_or("it gave no result");
                return reply.get("result").cloned().ok_or_else(|| message.to_owned());
            }
        }
    }

    /// Closes its input, on which it should exit.
    pub fn end(mut self) -> Ending {
        drop(self.process.stdin.take());
        let deadline = Instant::now() + TO_EXIT;
        let status = loop {
            match self.process.try_wait() {
                Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
                status => break status.ok().flatten(),
            }
        };
        if status.is_none() {
            let _ = self.process.kill().and_then(|()| self.process.wait());
        }
        // A grandchild may hold the pipes open.
        let deadline = Instant::now() + Duration::from_secs(1);
        let rest = |lines: &Receiver<String>| -> Vec<_> {
            std::iter::from_fn(|| lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()).collect()
        };
        let (output, mut complaints) = (rest(&self.output).join("\n"), rest(&self.complaints));
        complaints.retain(|line| !line.trim().is_empty());
        Ending { status, output, complaint: complaints.split_off(complaints.len().saturating_sub(3)).join(" ") }
    }
}

fn lines(pipe: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(pipe?.take(MOST_OUTPUT)).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()).ok())
    });
    receiver
}
