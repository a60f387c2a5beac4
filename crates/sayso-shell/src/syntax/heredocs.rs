//! Takes here-documents out of a text before it is parsed.
//!
//! The grammar rejects common forms (`<<EOF 2>&1 | tail`) and can end a document at another line than Bash does. So each
//! `<<` becomes a redirection from a placeholder, and the tree then shows whether it really was an operator.

use tree_sitter::Tree;

use super::{Parsed, Unreadable};

pub(super) const PLACEHOLDER: &str = "/dev/sayso-here-document/";

pub(super) struct Lifted<'a> {
    pub text: String,
    pub documents: Vec<Document<'a>>,
    /// Where the new text, and where the original, go on after each change.
    seams: Vec<(usize, usize)>,
}

pub(super) struct Document<'a> {
    body: &'a str,
    /// The delimiter was not quoted, so the body is expanded.
    pub expands: bool,
    strips_tabs: bool,
    /// Where its operator stands in the original text.
    origin: usize,
    /// Where its placeholder, and the end of that line, stand in the new text.
    placeholder: usize,
    line_end: usize,
}

impl Document<'_> {
    pub fn body(&self) -> String {
        let strip = |line| if self.strips_tabs { str::trim_start_matches(line, '\t') } else { line };
        self.body.split_inclusive('\n').map(strip).collect()
    }
}

impl<'a> Lifted<'a> {
    /// `mere_text` has the offsets of `<<` that are known not to be operators.
    pub fn from(source: &'a str, mere_text: &[usize]) -> Parsed<Self> {
        if source.contains(PLACEHOLDER) {
            return Err(Unreadable);
        }
        let mut lifted = Self { text: String::with_capacity(source.len()), documents: Vec::new(), seams: Vec::new() };
        let (mut rest, mut searches_left) = (source, 64 + source.len() / 2048);
        while !rest.is_empty() {
            let line_start = source.len() - rest.len();
            let (line, after) = rest.split_at(rest.find('\n').map_or(rest.len(), |end| end + 1));
            let (first, mut copied) = (lifted.documents.len(), 0);
            rest = after;
            for (at, _) in line.match_indices("<<") {
                let (before, operator) = line.split_at(at);
                if at < copied || before.ends_with('<') || mere_text.contains(&(line_start + at)) {
                    continue;
                }
                let Some(opening) = Opening::read(operator) else { continue };
                let Some((body, after)) = opening.body(rest)? else {
                    searches_left = searches_left.checked_sub(1).ok_or(Unreadable)?;
                    continue;
                };
                lifted.text += before.get(copied..).unwrap_or_default();
                lifted.text.push('<');
                let placeholder = lifted.text.len();
                lifted.text += &format!("{PLACEHOLDER}{}", lifted.documents.len());
                let Opening { expands, strips_tabs, length, .. } = opening;
                let origin = line_start + at;
                lifted.documents.push(Document { body, expands, strips_tabs, origin, placeholder, line_end: 0 });
                (rest, copied) = (after, at + length);
                lifted.seams.push((lifted.text.len(), line_start + copied));
            }
            lifted.text += line.get(copied..).unwrap_or_default();
            let line_end = lifted.text.len().saturating_sub(1);
            lifted.documents.iter_mut().skip(first).for_each(|document| document.line_end = line_end);
            lifted.seams.extend((copied > 0).then_some((lifted.text.len(), source.len() - rest.len())));
        }
        Ok(lifted)
    }

    /// Where an offset in the new text lies in the original.
    pub fn original(&self, offset: usize) -> usize {
        let (before, _) = self.seams.split_at(self.seams.partition_point(|&(new, _)| new <= offset));
        before.last().map_or(offset, |(new, original)| original + (offset - new))
    }

    /// The first `<<` that the tree shows to stand in a string, a comment or arithmetic, or on a line that goes on.
    pub fn first_misplaced(&self, tree: &Tree) -> Option<usize> {
        let at = |offset: usize| tree.root_node().descendant_for_byte_range(offset, offset + 1);
        let is_operator = |document: &Document<'_>| {
            let redirect = at(document.placeholder)?.parent().filter(|node| node.kind() == "file_redirect")?;
            let substitution = |node| {
                let mut around = std::iter::successors(Some(node), tree_sitter::Node::parent);
                around.find(|node| node.kind().ends_with("_substitution") || node.kind().ends_with("string"))
            };
            let in_backticks = substitution(redirect).and_then(|node| node.child(0)).is_some_and(|it| it.kind() == "`");
            let goes_on = self.text.get(..document.line_end)?.ends_with('\\');
            Some(!in_backticks && !goes_on && substitution(at(document.line_end)?) == substitution(redirect))
        };
        self.documents.iter().find(|document| is_operator(document) != Some(true)).map(|document| document.origin)
    }
}

/// `<<-'EOF'`
struct Opening {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    length: usize,
}

impl Opening {
    fn read(text: &str) -> Option<Self> {
        let after = text.strip_prefix("<<")?;
        let word = after.strip_prefix('-').unwrap_or(after).trim_start_matches([' ', '\t']);
        let (mut delimiter, mut expands, mut rest) = (String::new(), true, word);
        while let Some(first) = rest.chars().next().filter(|first| !" \t\n;&|<>()".contains(*first)) {
            let tail = rest.strip_prefix(first)?;
            let (piece, after) = match first {
                '\'' | '"' => tail.split_once(first).filter(|(inside, _)| !inside.contains('\\'))?,
                '\\' => tail.split_at_checked(1).filter(|(escaped, _)| *escaped != "\n")?,
                '$' | '`' => return None,
                _ => rest.split_at(first.len_utf8()),
            };
            expands &= !"'\"\\".contains(first);
            delimiter += piece;
            rest = after;
        }
        let (strips_tabs, length) = (after.starts_with('-'), text.len() - rest.len());
        (!delimiter.is_empty()).then_some(Self { delimiter, expands, strips_tabs, length })
    }

    /// The body at the start of `text`, and what follows its last line.
    fn body<'a>(&self, text: &'a str) -> Parsed<Option<(&'a str, &'a str)>> {
        let (mut start, mut end, mut joined) = (0, 0, String::new());
        for line in text.split_inclusive('\n') {
            end += line.len();
            let line = line.strip_suffix('\n').unwrap_or(line);
            joined += if self.strips_tabs && joined.is_empty() { line.trim_start_matches('\t') } else { line };
            if self.expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
                joined.pop();
                continue;
            }
            match joined.strip_prefix(&self.delimiter) {
                Some("") => return Ok(Some((text.split_at(start).0, text.split_at(end).1))),
                // Inside `$(…)`, Bash ends the document here too.
                Some(rest) if rest.contains(')') => return Err(Unreadable),
                _ => (start, joined) = (end, String::new()),
            }
        }
        Ok(None)
    }
}
