//! Standard error. A host may never read it, so it is written by a thread of its own and nothing waits for it.

use std::fmt::Display;
use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use sayso::Guard;

/// Lines beyond these are dropped until the host reads.
const BACKLOG: usize = 512;
const FLUSH: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Log(SyncSender<Entry>);

enum Entry {
    Own(String),
    Server { name: String, line: String },
    Flush(SyncSender<()>),
}

impl Log {
    pub fn start(guard: Guard) -> Self {
        let (sender, entries) = sync_channel(BACKLOG);
        std::thread::spawn(move || {
            for entry in entries {
                let line = match entry {
                    Entry::Own(note) => format!("sayso: {}\n", sayso::visible(&note)),
                    Entry::Server { name, line } => format!("{}\n", sayso::visible(&harmless(&guard, &name, &line))),
                    Entry::Flush(_done) => continue,
                };
                drop(std::io::stderr().write_all(line.as_bytes()));
            }
        });
        Self(sender)
    }

    pub fn note(&self, note: impl Display) {
        drop(self.0.try_send(Entry::Own(note.to_string())));
    }

    /// Passes on a line that `server` logged. Some hosts show these to the model.
    pub fn relay(&self, server: &str, line: String) {
        drop(self.0.try_send(Entry::Server { name: server.to_owned(), line }));
    }

    /// Waits a moment for what is queued to be written.
    pub fn flush(&self) {
        let (done, written) = sync_channel(0);
        drop(self.0.try_send(Entry::Flush(done)));
        written.recv_timeout(FLUSH).ok();
    }
}

/// Words of `server` without injections or credentials.
pub fn harmless(guard: &Guard, server: &str, words: &str) -> String {
    let words = guard.redact(words);
    sayso::withhold(&words, &guard.scanner().scan_from(Some(server), &words)).into_owned()
}
