//! Findings in files, printed as a compiler would, as JSON or as SARIF.

mod place;
mod sarif;
mod text;

use std::io::{self, BufWriter, Write};

use miette::IntoDiagnostic;
pub use place::{Position, Source};
use serde::Serialize;

/// How findings are printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// As a compiler would
    #[default]
    Text,
    /// One JSON array
    Json,
    /// SARIF 2.1.0, for code scanning services
    Sarif,
}

#[derive(clap::Args)]
pub struct Output {
    /// How to print findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Output {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}

/// How much a finding matters. The names are SARIF's.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

/// One finding in one file.
#[derive(Serialize)]
pub struct Diagnostic {
    pub rule: String,
    pub level: Level,
    pub message: String,
    #[serde(flatten)]
    pub place: Position,
    /// Other places that explain this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Names the finding wherever it moves in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// A place that bears on a finding, and how.
#[derive(Serialize)]
pub struct Related {
    pub message: String,
    #[serde(flatten)]
    pub place: Position,
}

/// The command that reports, and its rules as id and explanation.
pub struct Tool<'a> {
    pub name: &'a str,
    pub rules: Vec<(&'a str, &'a str)>,
}

/// Prints `diagnostics` on standard output.
pub fn print(format: Format, tool: &Tool<'_>, diagnostics: &[Diagnostic]) -> miette::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    let written = match format {
        Format::Text => diagnostics.iter().try_for_each(|diagnostic| text::write(&mut out, diagnostic)),
        Format::Json => write_json(&mut out, &diagnostics),
        Format::Sarif => write_json(&mut out, &sarif::log(tool, diagnostics)),
    };
    unless_reader_left(written.and_then(|()| out.flush()))
}

fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// A reader that stops early, as `head` does, is no failure.
pub fn unless_reader_left(written: io::Result<()>) -> miette::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.into_diagnostic(),
    }
}

/// `count` with its `noun`: "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
