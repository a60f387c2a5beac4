//! Talking to a person at a terminal, and writing untrusted text where one may be.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use miette::IntoDiagnostic;
use sayso::{Judgement, visible};
use serde::Serialize;

/// Set in the shells of Claude Code, Codex, Gemini CLI and Cursor's agent, some of which are terminals.
const AGENT_VARIABLES: [&str; 4] = ["CLAUDE_CODE_CHILD_SESSION", "CODEX_THREAD_ID", "GEMINI_CLI", "CURSOR_AGENT"];

/// What is typed within this time of a question appearing was not typed in answer to it.
const READING_TIME: Duration = Duration::from_millis(250);

/// A terminal that, as far as can be told, has a person at it.
pub struct Person(());

impl Person {
    pub fn at_terminal(command: &str) -> miette::Result<Self> {
        if let Some(variable) = AGENT_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some()) {
            miette::bail!("`{command}` is for people, and this is an agent's shell ({variable} is set)");
        }
        if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            miette::bail!("`{command}` is for people: it needs a terminal, with nothing piped in or out");
        }
        Ok(Self(()))
    }

    pub fn show(&self, text: &str) -> miette::Result<()> {
        writeln!(anstream::stdout(), "{text}").into_diagnostic()
    }

    /// Whether the person says yes. Anything else is a no.
    pub fn confirms(&self, question: &str) -> miette::Result<bool> {
        Ok(matches!(self.ask(&format!("{question} [y/N]"))?.as_deref(), Some("y" | "yes")))
    }

    /// The line typed after `prompt` appeared, in lower case; none at the end of input.
    pub fn ask(&self, prompt: &str) -> miette::Result<Option<String>> {
        std::thread::sleep(READING_TIME);
        #[cfg(unix)]
        rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush).into_diagnostic()?;
        let mut out = anstream::stdout();
        write!(out, "{prompt} ").and_then(|()| out.flush()).into_diagnostic()?;
        let mut line = String::new();
        let read = io::stdin().read_line(&mut line).into_diagnostic()?;
        Ok((read > 0).then(|| line.trim().to_lowercase()))
    }
}

/// Who the log says acted through the command line.
pub fn operator() -> String {
    let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    format!("{} at a terminal", user.as_deref().unwrap_or("someone"))
}

/// Untrusted text on one line, cut to `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let (kept, cut) = text.split_at(text.char_indices().nth(limit).map_or(text.len(), |(at, _)| at));
    visible(kept).replace('\n', "\\n").replace('\t', " ") + if cut.is_empty() { "" } else { "…" }
}

/// A call's targets on one line, each cut to `limit` characters.
pub fn targets(judgement: &Judgement, limit: usize) -> String {
    let targets = judgement.arguments().filter(|found| found.target.is_some());
    let mut shown: Vec<_> = targets.map(|target| excerpt(&target.value, limit)).collect();
    shown.dedup();
    shown.join(", ")
}

/// A time in the local zone.
pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A time as people type it: a date, a date and time, or an age.
pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let zone = TimeZone::system();
    let local = || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    let age = || {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp())
    };
    text.parse().ok().or_else(local).or_else(age).ok_or("expected 2026-12-31, 2026-12-31T09:30 or an age such as 2h")
}

/// Writes `value` as a line of JSON in which every invisible character is an escape, so it is safe on a terminal too.
pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    if visible(&json) == json {
        return writeln!(out, "{json}");
    }
    let mut line = String::with_capacity(json.len());
    for character in json.chars() {
        if visible(character.encode_utf8(&mut [0; 4])).starts_with("\\u") {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(line, "\\u{unit:04x}");
            }
        } else {
            line.push(character);
        }
    }
    writeln!(out, "{line}")
}

/// Opens the Guard for a command that shows what is in the store, and says so if that may be the wrong tenant's.
pub fn open_for_reading() -> Result<sayso::Guard, sayso::Error> {
    let guard = sayso::Guard::open()?;
    let config = guard.config();
    let named: Vec<_> = config.tenants().into_iter().filter(|name| !name.is_empty()).collect();
    if !named.is_empty() && !named.contains(&guard.tenant()) {
        let own = if guard.tenant().is_empty() { "the default" } else { guard.tenant() };
        eprintln!("The tenant is {own}. SAYSO_TENANT chooses among those of sayso.toml: {}.", named.join(", "));
    }
    Ok(guard)
}
