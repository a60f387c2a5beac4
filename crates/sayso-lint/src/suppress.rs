//! Comments that silence a report: `sayso: ignore`, `sayso: ignore[rule, …]` and `sayso: ignore-file`.

use std::collections::BTreeMap;

use crate::syntax::{Module, Span};

pub const MARKER: &str = "sayso:";

/// The rules that a comment names; none stands for all.
struct Rules(Vec<String>);

impl Rules {
    fn cover(&self, rule: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|named| named == rule)
    }
}

pub struct Suppressions {
    line_starts: Vec<usize>,
    whole_file: Vec<Rules>,
    by_line: BTreeMap<usize, Vec<Rules>>,
}

impl Suppressions {
    pub fn new(module: &Module) -> Self {
        let line_starts = std::iter::once(0).chain(module.source.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut suppressions = Self { line_starts, whole_file: Vec::new(), by_line: BTreeMap::new() };
        for comment in &module.comments {
            suppressions.add(module.source, *comment);
        }
        suppressions
    }

    /// Whether a comment stands on a line of `message` or on the first line of its statement.
    pub fn silence(&self, rule: &str, message: Span, statement: usize) -> bool {
        let on_message = self.by_line.range(self.line(message.start)..=self.line(message.end)).map(|(_, rules)| rules);
        let nearby = on_message.chain(self.by_line.get(&self.line(statement))).flatten();
        nearby.chain(&self.whole_file).any(|rules| rules.cover(rule))
    }

    fn add(&mut self, source: &str, comment: Span) -> Option<()> {
        let text = comment.text(source).to_ascii_lowercase();
        let directive = text.split_once(MARKER)?.1.trim_start().strip_prefix("ignore")?;
        let (whole_file, rest) = directive.strip_prefix("-file").map_or((false, directive), |rest| (true, rest));
        let rules = match rest.trim_start().strip_prefix('[') {
            Some(list) => Rules(list.split_once(']')?.0.split(',').map(|rule| rule.trim().to_owned()).collect()),
            None if rest.starts_with(|next: char| next.is_alphanumeric() || next == '-') => return None,
            None => Rules(Vec::new()),
        };
        if whole_file {
            self.whole_file.push(rules);
            return Some(());
        }
        let line = self.line(comment.start);
        let before = source.get(*self.line_starts.get(line)?..comment.start)?;
        let after = source.get(comment.end..)?.trim_start_matches([' ', '\t', '\r']);
        let stands_alone = before.trim_start_matches('\u{feff}').trim().is_empty() && after.starts_with('\n');
        let line = if stands_alone { self.line(source.len() - after.trim_start().len()) } else { line };
        self.by_line.entry(line).or_default().push(rules);
        Some(())
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset).saturating_sub(1)
    }
}
