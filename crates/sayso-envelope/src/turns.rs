//! Orders and fences blocks into turns, the last step that all providers share.

use std::collections::HashMap;

use crate::block::Kind;
use crate::fence::{holds_fence, standing_rule};
use crate::provider::{MADE_UP_ID, Native};
use crate::{Block, Error, Fencer, Image, Part, Provider, ToolUse, Trust};

pub(crate) enum Turn<'a> {
    Instruction(String),
    User(Vec<Item<'a>>),
    /// A reply going back to the provider that wrote it.
    Replay(&'a Native),
    /// Any other model turn. Reasoning that another provider signed is left out.
    Model {
        text: String,
        calls: &'a [ToolUse],
    },
    /// The results of the turn before, in the order of its calls.
    Results(Vec<ToolResult<'a>>),
}

pub(crate) enum Item<'a> {
    Text(String),
    Image(&'a Image),
}

pub(crate) struct ToolResult<'a> {
    pub id: &'a str,
    /// Absent only where the provider holds the history.
    pub call: Option<&'a ToolUse>,
    pub is_error: bool,
    /// Fenced.
    pub text: String,
    pub images: Vec<&'a Image>,
}

/// Each suffix is a hash of the key and of all the text up to and including its own. So it is the same whenever the
/// history is sent again, and one who writes a single text cannot work it out.
pub(crate) fn arrange<'a>(blocks: &'a [Block], provider: Provider, fencer: Fencer) -> Result<Vec<Turn<'a>>, Error> {
    let mut arranger = Arranger { provider, fencer, turns: Vec::new() };
    let makes_calls = |block: &Block| !block.tool_calls().is_empty();
    // A step is a turn that makes calls and all that follows, up to the next such turn.
    for step in blocks.chunk_by(|_, next| !makes_calls(next)) {
        let (caller, rest) = match step.split_first() {
            Some((first, rest)) if makes_calls(first) => (Some(first), rest),
            _ => (None, step),
        };
        if let Some(caller) = caller {
            arranger.add(caller)?;
        }
        // Providers want the results straight after their calls, so whatever came between them waits.
        arranger.add_results(caller.map_or(&[], Block::tool_calls), rest)?;
        rest.iter().try_for_each(|block| arranger.add(block))?;
    }
    let mut turns = arranger.turns;
    if turns.iter().any(|turn| matches!(turn, Turn::User(_) | Turn::Results(_))) {
        let leading = turns.iter().take_while(|turn| matches!(turn, Turn::Instruction(_))).count();
        turns.insert(leading, Turn::Instruction(standing_rule()));
    }
    Ok(turns)
}

struct Arranger<'a> {
    provider: Provider,
    fencer: Fencer,
    turns: Vec<Turn<'a>>,
}

impl<'a> Arranger<'a> {
    fn add(&mut self, block: &'a Block) -> Result<(), Error> {
        match &block.kind {
            Kind::System => {
                let text = block.content.unlabelled_text();
                if holds_fence(&text) {
                    return Err(Error::UntrustedInstruction);
                }
                self.fencer.absorb(text.as_bytes());
                if !text.trim().is_empty() {
                    self.turns.push(Turn::Instruction(text));
                }
            }
            Kind::User if block.trust == Trust::Medium => self.add_to_user_turn(block, None),
            Kind::User => self.add_to_user_turn(block, Some("message")),
            Kind::Document { label } => self.add_to_user_turn(block, Some(label)),
            Kind::Model { native: Some(native), .. } if native.provider == self.provider => {
                if !native.items.is_empty() {
                    self.turns.push(Turn::Replay(native));
                }
            }
            Kind::Model { calls, .. } => {
                let text = block.content.unlabelled_text().trim().to_owned();
                if !text.is_empty() || !calls.is_empty() {
                    self.turns.push(Turn::Model { text, calls });
                }
            }
            Kind::ToolResult { .. } => {}
        }
        Ok(())
    }

    fn add_to_user_turn(&mut self, block: &'a Block, untrusted_label: Option<&str>) {
        let mut items = Vec::new();
        for part in block.content.parts() {
            match (part, untrusted_label) {
                (Part::Text(text), None) => items.push(Item::Text(self.fencer.next_user_query(text).into_text())),
                (Part::Text(text), Some(label)) => {
                    items.push(Item::Text(self.fencer.next_untrusted(text, label).into_text()));
                }
                (Part::Image(image), None) => items.push(Item::Image(image)),
                // Without its tags, a retrieved image would pass for one that the user attached.
                (Part::Image(image), Some(label)) => {
                    let fenced = self.fencer.next_untrusted("", label);
                    let tag = fenced.tag();
                    items.extend([Item::Text(format!("<{tag}>")), Item::Image(image), Item::Text(format!("</{tag}>"))]);
                }
            }
        }
        match self.turns.last_mut() {
            Some(Turn::User(earlier)) => earlier.append(&mut items),
            _ if items.is_empty() => {}
            _ => self.turns.push(Turn::User(items)),
        }
    }

    fn add_results(&mut self, calls: &'a [ToolUse], blocks: &'a [Block]) -> Result<(), Error> {
        let given = blocks.iter().filter_map(|block| Some((block.tool_use_id()?, block)));
        let mut results = Vec::new();
        if calls.is_empty() && self.provider == Provider::OpenAiResponses {
            // With `previous_response_id`, the calls are in history that the provider holds.
            for (id, block) in given {
                if id.is_empty() {
                    return Err(Error::MissingCallId);
                }
                results.push(self.result(id, None, block));
            }
        } else {
            let mut open: HashMap<&str, Option<&Block>> = calls.iter().map(|call| (call.id.as_str(), None)).collect();
            for (id, block) in given {
                match open.get_mut(id) {
                    _ if id.is_empty() => return Err(Error::MissingCallId),
                    Some(answer @ None) => *answer = Some(block),
                    _ => return Err(Error::UnknownCall(id.to_owned())),
                }
            }
            for call in calls {
                let block = open.remove(call.id.as_str()).flatten();
                let block = block.ok_or_else(|| Error::UnansweredCall(call.id.clone()))?;
                results.push(self.result(&call.id, Some(call), block));
            }
        }
        if !results.is_empty() {
            self.turns.push(Turn::Results(results));
        }
        Ok(())
    }

    fn result(&mut self, id: &'a str, call: Option<&'a ToolUse>, block: &'a Block) -> ToolResult<'a> {
        // A made-up id differs each time that the same reply is read.
        if !id.starts_with(MADE_UP_ID) {
            self.fencer.absorb(id.as_bytes());
        }
        let images = block.content.parts().iter().filter_map(|part| match part {
            Part::Image(image) => Some(image),
            Part::Text(_) => None,
        });
        ToolResult {
            id,
            call,
            is_error: matches!(block.kind, Kind::ToolResult { is_error: true, .. }),
            text: self.fencer.next_untrusted(&block.content.unlabelled_text(), "tool_result").into_text(),
            images: images.collect(),
        }
    }
}
