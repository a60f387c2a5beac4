//! A finding as a compiler would print it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use sayso::visible;
use unicode_width::UnicodeWidthStr;

use super::{Diagnostic, Level, Position};

const BOLD: Style = Style::new().bold();
const FRAME: Style = AnsiColor::Blue.on_default().bold();

pub fn write(out: &mut impl Write, diagnostic: &Diagnostic) -> io::Result<()> {
    let (level, style) = match diagnostic.level {
        Level::Error => ("error", AnsiColor::Red.on_default().bold()),
        Level::Warning => ("warning", AnsiColor::Yellow.on_default().bold()),
    };
    let (rule, message) = (shown(&diagnostic.rule), shown(&diagnostic.message));
    writeln!(out, "{style}{level}[{rule}]{style:#}{BOLD}: {message}{BOLD:#}")?;
    write_place(out, &diagnostic.place, style)?;
    for related in &diagnostic.related {
        writeln!(out, "{FRAME}note{FRAME:#}: {}", shown(&related.message))?;
        write_place(out, &related.place, FRAME)?;
    }
    if let Some(help) = &diagnostic.help {
        writeln!(out, "{BOLD}help{BOLD:#}: {}", shown(help))?;
    }
    writeln!(out)
}

fn write_place(out: &mut impl Write, place: &Position, style: Style) -> io::Result<()> {
    let width = place.end_line.to_string().len();
    writeln!(out, "{:width$}{FRAME}-->{FRAME:#} {}:{}:{}", "", shown(&place.path), place.line, place.column)?;
    for (number, line) in (place.line..).zip(&place.excerpt) {
        let (before, marked) = (shown(&line.before), shown(&line.marked));
        writeln!(out, "{FRAME}{number:width$} |{FRAME:#} {before}{marked}{}", shown(&line.after))?;
        if !marked.trim().is_empty() {
            let (indent, marks) = (" ".repeat(before.width()), "^".repeat(marked.width()));
            writeln!(out, "{:width$} {FRAME}|{FRAME:#} {indent}{style}{marks}{style:#}", "")?;
        }
    }
    if place.line + place.excerpt.len() <= place.end_line {
        writeln!(out, "{:width$} {FRAME}|{FRAME:#} … to line {}", "", place.end_line)?;
    }
    Ok(())
}

/// Files and their names are untrusted: nothing in them may move the cursor or start a line.
fn shown(text: &str) -> String {
    visible(text).replace('\t', "    ").replace('\n', "\\n")
}
