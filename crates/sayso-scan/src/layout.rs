//! The layout round a passage, which must outlast it: line numbers, a diff's signs, code, comments, strings and cells.

use std::ops::Range;

use memchr::memmem;

/// How far from a lead the ends of its line, comment or string are looked for.
const FURTHEST: usize = 4000;
const COMMENT_MARKS: [&[u8]; 4] = [b"#", b"//", b"-- ", b"; "];

/// A text, and how it spells the end of a line.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    text: &'a [u8],
    /// In a JSON string, line breaks and quotation marks are escaped.
    is_json: bool,
}

impl<'a> Layout<'a> {
    pub fn new(text: &'a str, is_json: bool) -> Self {
        Self { text: text.as_bytes(), is_json }
    }

    fn part(self, range: Range<usize>) -> &'a [u8] {
        self.text.get(range).unwrap_or_default()
    }

    /// The lines of `range`, without their breaks. `range` splits no escape.
    pub fn lines(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut next = Some(range.start);
        std::iter::from_fn(move || {
            let start = next.take()?;
            let mut at = start;
            while let Some(offset) = memchr::memchr3(b'\n', b'\r', b'\\', self.part(at..range.end)) {
                at += offset;
                let length = match self.part(at..range.end) {
                    [b'\\', b'r', b'\\', b'n', ..] if self.is_json => 4,
                    [b'\\', b'n' | b'r', ..] if self.is_json => 2,
                    [b'\\', ..] => {
                        at += 1 + usize::from(self.is_json);
                        continue;
                    }
                    [b'\r', b'\n', ..] => 2,
                    _ => 1,
                };
                next = Some(at + length);
                return Some(start..at);
            }
            Some(start..range.end)
        })
    }

    /// The comment, string or cell within `room` that holds `lead`. What lies outside it is someone else's text.
    pub fn enclosure(self, room: &Range<usize>, lead: &Range<usize>) -> Option<Range<usize>> {
        let floor = room.start.max(lead.start.saturating_sub(FURTHEST));
        let line_break: &[u8] = if self.is_json { b"\\n" } else { b"\n" };
        let start = match memmem::rfind(self.part(floor..lead.start), line_break) {
            Some(offset) => floor + offset + line_break.len(),
            None => floor,
        };
        let limit = room.end.min(lead.end + FURTHEST);
        let end = self.lines(lead.start..limit).next()?.end;
        let first = end - after_gutter(self.part(start..end)).len();

        let triple: &[u8] = if self.is_json { br#"\"\"\""# } else { br#"""""# };
        let mut at = first;
        while at < lead.start {
            let (before, rest) = (self.part(first..at), self.part(at..end));
            if rest.starts_with(b"/*") {
                let close = at + memmem::find(self.part(at..limit), b"*/")?;
                if close >= lead.end {
                    return Some(at + 2..close);
                }
                at = close;
            } else if rest.starts_with(triple)
                && let Some(length) = memmem::find(self.part(at + triple.len()..limit), triple)
                    .filter(|length| at + triple.len() + length >= lead.end)
            {
                return Some(at + triple.len()..at + triple.len() + length);
            } else if let Some(mark) = COMMENT_MARKS.into_iter().find(|mark| rest.starts_with(mark))
                && (before.is_empty() || (before.ends_with(b" ") && is_code(before)))
            {
                return self.comment(at..end, mark, limit, at == start).filter(|comment| comment.end >= lead.end);
            } else if let Some(length) = self.string_length(before, rest) {
                if at + length >= lead.end {
                    return Some(at + 1..at + length);
                }
                at += length + usize::from(self.is_json);
            }
            at += 1;
        }
        let value = setting_value(self.part(first..end)).map(|value| end - value.len()..end);
        let values = [self.echoed(first..end), self.logged_value(first..end, lead), value].into_iter().flatten();
        self.cell(first..end, lead).or({ values }.find(|value| value.start <= lead.start && lead.end <= value.end))
    }

    /// What `line` prints, if it is a command such as `echo … && more`.
    fn echoed(self, line: Range<usize>) -> Option<Range<usize>> {
        let text = self.part(line.clone());
        let words = text.strip_prefix(b"echo ").or(text.strip_prefix(b"printf "))?;
        let is_operator = |at: &usize| match words.split_at(*at).1 {
            [b' ', b'&' | b'|' | b'>', ..] | [b';', ..] | [b'$', b'(', ..] | [b'`', ..] => true,
            [b'"' | b'\'', b' ', b'&' | b'|' | b'>', ..] | [b'"' | b'\'', b';', ..] => *at > 0,
            _ => false,
        };
        let start = line.end - words.len();
        let opening = words.iter().take(2).position(|byte| b"\"'".contains(byte)).map_or(0, |at| at + 1);
        let length = (0..words.len()).find(is_operator)?;
        Some(start + opening..start + length - usize::from(words.split_at(length).0.ends_with(b"\\")))
    }

    /// The value that holds `lead`, if `line` is a row of `name=value` pairs.
    fn logged_value(self, line: Range<usize>, lead: &Range<usize>) -> Option<Range<usize>> {
        let spaces = memchr::memchr_iter(b' ', self.part(line.clone())).map(|offset| line.start + offset);
        // Where each pair begins, and where its value does.
        let pairs = spaces.filter_map(|at| Some((at, line.end - setting_value(self.part(at + 1..line.end))?.len())));
        let (before, after): (Vec<_>, Vec<_>) = pairs.partition(|(_, value)| *value <= lead.start);
        let (start, end) = (before.last()?.1, after.first().map_or(line.end, |(pair, _)| *pair));
        let is_attribute = self.part(start..lead.start).contains(&b'>');
        (before.len() + after.len() > 1 && !is_attribute).then_some(start..end)
    }

    /// The run of comment lines that begins with `line`. At the margin and above prose, a `#` begins a heading.
    fn comment(self, line: Range<usize>, mark: &[u8], limit: usize, at_margin: bool) -> Option<Range<usize>> {
        let (mut end, mut has_ended) = (line.end, false);
        for later in self.lines(line.end..limit).skip(1) {
            match after_gutter(self.part(later.clone())) {
                [] => has_ended = true,
                text if text.starts_with(mark) && !has_ended => end = later.end,
                text @ [first, ..] if at_margin && !first.is_ascii_lowercase() && !is_code(text) => return None,
                _ => break,
            }
        }
        Some(line.start..end)
    }

    /// How far it is to the closing mark, if `rest` opens a program's string or a quoted cell that ends on its line.
    fn string_length(self, before: &[u8], rest: &[u8]) -> Option<usize> {
        let mark = *rest.first().filter(|mark| matches!(mark, b'"' | b'\'' | b'`'))?;
        let before = before.strip_suffix(b"\\").unwrap_or(before);
        let before = before.strip_suffix(b"f").or(before.strip_suffix(b"r")).unwrap_or(before);
        if !matches!(before.trim_ascii_end(), [] | [.., b'=' | b'(' | b'[' | b',' | b';' | b':' | b'+']) {
            return None;
        }
        let escape = usize::from(self.is_json && mark == b'"');
        let mut at = 1;
        loop {
            at += match rest.get(at..)? {
                [] => return None,
                [b'\\', ..] if escape == 0 => 2,
                [one, two, ..] if *one == mark && *two == mark => 2,
                [byte, after @ ..] if *byte == mark && ends_string(after) => return Some(at - escape),
                _ => 1,
            };
        }
    }

    fn cell(self, line: Range<usize>, lead: &Range<usize>) -> Option<Range<usize>> {
        let mut borders = borders(self.part(line.clone())).map(|offset| line.start + offset).peekable();
        let mut start = line.start;
        while let Some(border) = borders.next_if(|border| *border < lead.start) {
            start = border + 1;
        }
        let end = borders.find(|border| *border >= lead.end).unwrap_or(line.end);
        (end >= lead.end && is_row(self.part(line))).then_some(start..end)
    }
}

fn ends_string(after: &[u8]) -> bool {
    matches!(after.trim_ascii_start(), [] | [b',' | b';' | b')' | b']' | b'}' | b'+' | b'#' | b'/', ..])
}

/// Where the cells of a table's row or a CSV record are parted. In prose, a space follows a comma.
fn borders(line: &[u8]) -> impl Iterator<Item = usize> {
    let is_table = line.starts_with(b"|");
    let parts = move |at: &usize| match line.get(*at..).unwrap_or_default() {
        [b'|', ..] => is_table,
        [b',' | b';', next, ..] => !is_table && *next != b' ' && *next != b'\\',
        [b'\t', ..] => true,
        _ => false,
    };
    (0..line.len()).filter(parts)
}

fn is_row(line: &[u8]) -> bool {
    line.contains(&b'\t') || borders(line).nth(1).is_some()
}

/// What follows the name in a line like `name=value`.
fn setting_value(line: &[u8]) -> Option<&[u8]> {
    let name = line.iter().take(40).take_while(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)).count();
    line.split_at(name).1.strip_prefix(b"=").filter(|_| name > 0)
}

/// Whether `line` looks like a program's statement or a row of data, and not like a sentence.
pub fn is_code(line: &[u8]) -> bool {
    let line = after_gutter(line).trim_ascii_end();
    let is_operator = |bytes: &[u8; 3]| match bytes {
        [name, b'(', next] => (name.is_ascii_alphanumeric() || *name == b'$') && *next != b's',
        [b' ', b'=' | b'|', b' '] | [b' ', b'&', b'&'] => true,
        [b' ', b'-', option] => option.is_ascii_lowercase(),
        _ => false,
    };
    matches!(line, [.., b';' | b'{'])
        || line.array_windows().any(is_operator)
        || is_row(line)
        || setting_value(line).is_some()
}

/// `line` without the file's name that a search puts before its number.
fn after_file_name(line: &[u8]) -> &[u8] {
    let name = line.iter().take(200).take_while(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(byte)).count();
    match line.split_at(name) {
        (name, [b':', numbered @ ..]) if name.contains(&b'.') && numbered.first().is_some_and(u8::is_ascii_digit) => {
            numbered
        }
        _ => line,
    }
}

/// `line` without its number, a diff's sign and its indentation.
pub fn after_gutter(line: &[u8]) -> &[u8] {
    let indented = after_file_name(line).trim_ascii_start();
    let digits = indented.iter().take(7).take_while(|byte| byte.is_ascii_digit()).count();
    let line = match indented.split_at(digits).1 {
        [b':', b'0'..=b'9', ..] => line,
        [b'\t' | b':' | b'|', rest @ ..] | [b'\\', b't', rest @ ..] | [0xe2, 0x86, 0x92, rest @ ..] if digits > 0 => {
            rest
        }
        _ => line,
    };
    let mut line = match line {
        [b'-', b'-', ..] => line,
        [b'+' | b'-', rest @ ..] => rest,
        _ => line,
    };
    while let [b' ' | b'\t', rest @ ..] | [b'\\', b't', rest @ ..] = line {
        line = rest;
    }
    line
}

/// `line` without its gutter and the mark of a comment, quotation or list. None of those can carry a message.
pub fn after_marks(line: &[u8]) -> &[u8] {
    let line = after_gutter(line);
    let marks = line.iter().take(6).take_while(|byte| b"#/*>-;".contains(byte)).count();
    match line.split_at(marks).1 {
        rest @ ([] | [b' ', ..]) => rest.trim_ascii_start(),
        _ => line,
    }
}
