//! Gives a secret back to its own unchanged line of its own file.

use std::collections::HashMap;

use serde_json::Value;

use super::{changed_files, placeholders_in};
use crate::redact::{each_leaf, is_file_text, strings};
use crate::step::Step;
use crate::{Conversation, Door, Effect, Error, Judgement, ToolCall};

impl Conversation {
    /// The arguments with which a call that has been decided must run, if secrets return to their lines in them.
    ///
    /// Only the gateway and hooks are given any. Show them to the tool, and never to the model.
    pub fn restored(&self, call: &ToolCall) -> Result<Option<Value>, Error> {
        if !has_placeholder(call) {
            return Ok(None);
        }
        let Some((_, judgement)) = self.logged_call(&call.id)? else { return Ok(None) };
        self.step(|step| step.restoration(call, &judgement))
    }
}

fn has_placeholder(call: &ToolCall) -> bool {
    strings(&call.arguments).any(|text| placeholders_in(text).next().is_some())
}

impl Step<'_> {
    pub(super) fn restoration(&self, call: &ToolCall, judgement: &Judgement) -> Result<Option<Value>, Error> {
        let can_rewrite = matches!(self.conversation.door(), Door::Mcp | Door::Hook);
        let stays_here = matches!(judgement.effect, Effect::Write | Effect::Destroy);
        if !can_rewrite || !stays_here || !has_placeholder(call) {
            return Ok(None);
        }
        let changed = changed_files(call, judgement);
        let Some(file) = changed.first().filter(|_| changed.len() == 1) else { return Ok(None) };
        let unseen = self.unseen_of(file)?;
        let (Some(text), Some(masks)) = (self.local_text(file, unseen.is_some()), self.conversation.masks()) else {
            return Ok(None);
        };
        // A server may run elsewhere, so it gets back only what it gave. The host's own tools have the file anyway.
        let given = unseen.unwrap_or_default().placeholders;
        let may_have = |placeholder: &str| match &call.server {
            None => self.conversation.door() == Door::Hook,
            server => given.contains(&(server.clone(), placeholder.to_owned())),
        };
        let shown = self.guard.mask(&masks, &text);
        let pairs = shown.lines().map(without_mark).zip(text.lines().map(without_mark));
        let originals: HashMap<&str, &str> =
            pairs.filter(|(shown, original)| shown != original && placeholders_in(shown).all(may_have)).collect();

        let mut arguments = call.arguments.clone();
        each_leaf(&mut arguments, &mut String::new(), &mut |path, leaf| {
            // Never in a command, which could do anything with it.
            if let Value::String(written) = leaf
                && is_file_text(path)
            {
                *written = written.split_inclusive('\n').map(|line| restore_line(line, &originals)).collect();
            }
        });
        Ok((arguments != call.arguments).then_some(arguments))
    }
}

fn restore_line(line: &str, originals: &HashMap<&str, &str>) -> String {
    let words = without_mark(line.trim_end_matches(['\r', '\n']));
    originals.get(words).map_or_else(|| line.to_owned(), |original| line.replacen(words, original, 1))
}

/// Some tools show a file's byte order mark, and some do not.
fn without_mark(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
}
