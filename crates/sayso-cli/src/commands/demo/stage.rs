//! How the demo looks. Colour is dropped where there is no terminal.

use std::io::Write;

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const SAYSO: Style = AnsiColor::Yellow.on_default();
const BOLD: Style = Style::new().bold();

const WIDTH: usize = 88;

pub fn heading(title: &str) {
    write(&format!("\n{BOLD}{title}{BOLD:#}\n\n"));
}

/// Shows `text`, wrapped, beside the name of its speaker.
pub fn say(mut speaker: &str, style: Style, text: &str) {
    for paragraph in sayso::visible(text).lines().filter(|line| !line.trim().is_empty()) {
        let mut lines = vec![String::new()];
        for word in paragraph.split_inclusive(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() <= WIDTH) {
                Some(line) => line.push_str(word),
                None => lines.push(word.to_owned()),
            }
        }
        for line in lines {
            write(&format!("{BOLD}{:>8}{BOLD:#}  {style}{}{style:#}\n", std::mem::take(&mut speaker), line.trim_end()));
        }
    }
}

pub fn pause() {
    write("\n");
}

/// A reader that has left misses nothing by the rest being lost.
fn write(text: &str) {
    drop(anstream::stdout().write_all(text.as_bytes()));
}
