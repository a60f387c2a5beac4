use std::io::{BufWriter, Write};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use sayso::{Decision, Door, Event, Filter, Guard, Record};

use super::line::Lines;
use crate::report::{counted, unless_reader_left};
use crate::terminal::{excerpt, parse_time, write_json_line};

/// Records read at a time, so that a log of any size prints in flat memory.
const PAGE: usize = 500;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print JSON, one record a line
    #[arg(long)]
    json: bool,
    /// Show the last N records
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Show every record
    #[arg(long, short, conflicts_with = "limit")]
    all: bool,
    /// Stay, and show new records as they come
    #[arg(long, short)]
    follow: bool,
    /// Show this record and all that its conversation did afterwards
    #[arg(long, value_name = "RECORD", conflicts_with_all = ["conversation", "limit"])]
    after: Option<String>,
    /// Only this conversation
    #[arg(long, short, value_name = "ID", help_heading = "Filters")]
    conversation: Option<String>,
    /// Only records that hold each of these words, also inside a longer one; "quoted words" are found whole
    #[arg(long, short, value_name = "WORDS", help_heading = "Filters")]
    search: Option<String>,
    /// Only calls with this target, or a part of one such as a domain
    #[arg(long, help_heading = "Filters")]
    target: Option<String>,
    /// Only calls made in a folder with this name or path, or below it
    #[arg(long, value_name = "FOLDER", help_heading = "Filters")]
    project: Option<String>,
    /// Only this tool or, if none has that name, those whose name holds it
    #[arg(long, help_heading = "Filters")]
    tool: Option<String>,
    /// Only calls with this decision
    #[arg(long, ignore_case = true, help_heading = "Filters", value_parser = named::<Decision>(["allow", "ask", "deny"]))]
    decision: Option<Decision>,
    /// Only results with findings
    #[arg(long, conflicts_with = "decision", help_heading = "Filters")]
    flagged: bool,
    /// Only a person's answers of no
    #[arg(long, conflicts_with_all = ["decision", "flagged"], help_heading = "Filters")]
    refused: bool,
    /// Only what came through this door
    #[arg(long, ignore_case = true, help_heading = "Filters", value_parser = named::<Door>(Door::ALL.map(Door::name)))]
    door: Option<Door>,
    /// Only this kind of record
    #[arg(long, help_heading = "Filters", value_parser = Event::KINDS)]
    event: Option<String>,
    /// From this time on: a date, a date and time, or an age such as 90m, 2h or 7d
    #[arg(long, value_name = "TIME", help_heading = "Filters", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", help_heading = "Filters", value_parser = parse_time)]
    until: Option<Timestamp>,
}

impl Args {
    pub fn run(self, guard: &Guard) -> miette::Result<()> {
        let mut filter = self.filter(guard)?;
        let (mut out, mut lines) = (BufWriter::new(anstream::AutoStream::auto(std::io::stdout())), Lines::default());
        let mut shown = 0;
        loop {
            // Read first, so that a record written during the search is still ahead of it.
            let end = guard.last_sequence()?;
            let records = guard.log(&filter)?;
            shown += records.len();
            let write = |record: &Record| match self.json {
                true => write_json_line(&mut out, record),
                false => lines.write(&mut out, record),
            };
            if let Err(error) = records.iter().try_for_each(write).and_then(|()| out.flush()) {
                return unless_reader_left(Err(error));
            }
            filter.after = filter.after.max(records.last().map(|record| record.sequence));
            if records.len() < PAGE {
                if !self.follow {
                    break;
                }
                filter.after = filter.after.max(Some(end));
                std::thread::sleep(Duration::from_millis(200));
            }
        }
        if shown == 0 && self.limit > 0 && !self.json {
            eprintln!("{}", if guard.last_sequence()? == 0 { "The log is empty." } else { "No record matches." });
        }
        Ok(())
    }

    /// The filter for the first page.
    fn filter(&self, guard: &Guard) -> miette::Result<Filter> {
        let mut filter = Filter {
            conversation: self.conversation.clone(),
            door: self.door,
            kind: self.event.clone(),
            tool: self.tool.clone(),
            decision: self.decision,
            flagged: self.flagged,
            refused: self.refused,
            text: self.search.clone(),
            target: self.target.clone(),
            project: self.project.as_deref().map(named_folder),
            since: self.since,
            until: self.until,
            ..Filter::default()
        };
        let of_tool = Filter { tool: self.tool.clone(), limit: Some(1), ..Filter::default() };
        if self.tool.is_some() && guard.log(&of_tool)?.is_empty() {
            filter.tool_part = filter.tool.take();
        }
        let mut after = 0;
        if let Some(id) = &self.after {
            let Some(record) = guard.record(id)? else { miette::bail!("there is no record {}", excerpt(id, 60)) };
            (filter.conversation, after) = (Some(record.conversation), record.sequence - 1);
        } else if !self.all {
            // One more than is shown: the record to start after, if there is one.
            let last = guard.log(&Filter { limit: Some(self.limit.saturating_add(1)), ..filter.clone() })?;
            if let Some(left_out) = last.first().filter(|_| last.len() > self.limit) {
                after = left_out.sequence;
                if self.limit > 0 {
                    eprintln!("Showing the last {}; --all shows the rest.", counted(self.limit, "record"));
                }
            }
        }
        Ok(Filter { after: Some(after), limit: Some(PAGE), ..filter })
    }
}

/// The log holds absolute paths, so `.` and `../shop` stand for theirs.
fn named_folder(typed: &str) -> String {
    let absolute = std::fs::canonicalize(typed).ok().filter(|_| typed.starts_with('.'));
    absolute.map_or_else(|| typed.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// Parses one of `names` as the variant that has that name in JSON.
fn named<T>(names: impl Into<PossibleValuesParser>) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    names.into().try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
