//! The Guard over JSON lines: each event gets one reply, flushed.

mod event;
mod session;

use std::io::{self, BufRead, Read, Write};

use sayso::Guard;
use serde_json::json;

use self::session::Session;

/// The longest line that is read, unless the caller sets another.
pub const LONGEST_LINE: u64 = 64 << 20;

/// Answers the events of `input` until it ends. A bad line gets an error, and the next is read.
pub fn serve(guard: Guard, mut input: impl BufRead, mut output: impl Write, longest_line: u64) -> io::Result<()> {
    let mut session = Session::new(guard);
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(longest_line.saturating_add(1)).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let reply = if line.len() as u64 > longest_line && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            json!({ "error": format!("the line is longer than {longest_line} bytes") })
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            session.reply(&line).unwrap_or_else(|error| json!({ "error": error.to_string() }))
        };
        let mut reply = serde_json::to_vec(&reply)?;
        reply.push(b'\n');
        output.write_all(&reply)?;
        output.flush()?;
    }
}
