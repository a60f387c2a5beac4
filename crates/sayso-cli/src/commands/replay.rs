use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use sayso::{Event, Filter, Judgement, Record};
use serde_json::json;

use crate::report::unless_reader_left;
use crate::terminal::{excerpt, open_for_reading, parse_time, targets, write_json_line};

/// Decide logged calls again under changed settings, and list what would differ
///
/// Nothing is run or stored. The exit status is 1 if a decision differs.
#[derive(clap::Args)]
pub struct Args {
    /// The settings to try. Left out, today's sayso.toml
    #[arg(value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only this conversation
    #[arg(long, short, value_name = "ID")]
    conversation: Option<String>,
    /// From this time on: a date, a date and time, or an age such as 90m, 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Print JSON, one difference a line
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        if let Some(missing) = self.config.as_ref().filter(|path| !path.exists()) {
            miette::bail!("there is no file {}", missing.display());
        }
        let config = self.config.clone().unwrap_or_else(|| guard.home().join("sayso.toml"));
        let filter = Filter { conversation: self.conversation.clone(), since: self.since, ..Filter::default() };
        let (mut calls, mut differences, mut written) = (0, 0, Ok(()));
        guard.replay(&config, &filter, |record, now| {
            calls += 1;
            if record.decision != Some(now.decision) {
                differences += 1;
                written = std::mem::replace(&mut written, Ok(())).and_then(|()| self.write(record, now));
            }
        })?;
        unless_reader_left(written)?;
        eprintln!("{differences} of {calls} decisions would differ.");
        Ok(ExitCode::from(u8::from(differences > 0)))
    }

    fn write(&self, record: &Record, now: &Judgement) -> io::Result<()> {
        let Event::Call { call, judgement: then, .. } = &record.event else { return Ok(()) };
        let mut out = anstream::stdout().lock();
        if self.json {
            let line = json!({ "id": record.id, "conversation": record.conversation, "tool": call.tool, "was": then.decision, "now": now.decision, "rule": now.rule, "reason": now.reason });
            return write_json_line(&mut out, &line);
        }
        let (tool, targets) = (excerpt(&call.tool, 60), targets(now, 80));
        writeln!(out, "{:>6}  {:5} -> {:5}  {tool} {targets}  ({})", record.id, then.decision, now.decision, now.rule)
    }
}
