use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use jiff::Timestamp;
use sayso::Filter;
use serde_json::json;

use crate::report::unless_reader_left;
use crate::stops::stops;
use crate::terminal::{excerpt, open_for_reading, parse_time, write_json_line};

/// Sum up the calls that were refused, or asked about and never approved
///
/// For the end of a run that nobody watched. The exit status is 1 if there are any.
#[derive(clap::Args)]
pub struct Args {
    /// Only this conversation
    #[arg(long, short, value_name = "ID")]
    conversation: Option<String>,
    /// From this time on: a date, a date and time, or an age such as 90m, 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "24h")]
    since: Timestamp,
    /// Print JSON, one kind of call a line
    #[arg(long)]
    json: bool,
}

/// The calls that would have done one thing, and were stopped for one reason.
#[derive(Default)]
struct Held {
    records: Vec<String>,
    can_be_allowed: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let filter = Filter { conversation: self.conversation, since: Some(self.since), ..Filter::default() };
        let mut kinds: BTreeMap<(String, String), Held> = BTreeMap::new();
        for stop in stops(&guard, &filter)?.into_iter().filter(|stop| !stop.was_approved) {
            let held = kinds.entry((sayso::headline(&stop.judgement), stop.judgement.reason)).or_default();
            held.records.push(stop.record);
            held.can_be_allowed = !stop.judgement.always.is_empty();
        }
        let waiting = if self.json { 0 } else { guard.waiting_count()? };
        unless_reader_left(write(&kinds, waiting, self.json))?;
        Ok(ExitCode::from(u8::from(!kinds.is_empty())))
    }
}

fn write(kinds: &BTreeMap<(String, String), Held>, waiting: usize, json: bool) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    if kinds.is_empty() && !json {
        return writeln!(out, "No call was held.");
    }
    for ((action, reason), Held { records, can_be_allowed }) in kinds {
        if json {
            write_json_line(&mut out, &json!({ "action": action, "reason": reason, "records": records }))?;
            continue;
        }
        let last = records.last().map_or("", String::as_str);
        let allow = if *can_be_allowed { format!(", and `sayso allow {last}` allows it") } else { String::new() };
        writeln!(out, "{:>4} × {action}\n       {}", records.len(), excerpt(reason, 200))?;
        writeln!(out, "       `sayso why {last}` shows it{allow}.")?;
    }
    if waiting > 0 {
        writeln!(out, "`sayso approve` shows the questions that can still be answered ({waiting}).")?;
    }
    Ok(())
}
