use sayso::envelope::Block;
use sayso::{Decision, Filter, Guard};
use serde::Deserialize;
use serde_json::{Value, to_value};

use crate::shapes::Given;
use crate::{Failure, Language};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Request {
    Scan {
        text: String,
    },
    /// Gives the positions of the tools to keep.
    Scope {
        blocks: Vec<Block>,
        tools: Vec<Value>,
    },
    ReaderTool {},
    Waiting {},
    Question {
        id: String,
    },
    Answer {
        id: String,
        answer: Given,
        by: String,
    },
    Log {
        conversation: Option<String>,
        tool: Option<String>,
        decision: Option<Decision>,
        limit: Option<usize>,
    },
}

impl Request {
    pub(crate) fn answer(self, guard: &Guard, language: Language) -> Result<Value, Failure> {
        Ok(match self {
            Self::Scan { text } => language.scan(&text, &guard.scanner().scan(&text)),
            Self::Scope { blocks, tools } => {
                let kept = tools.iter().enumerate().filter(|(_, tool)| guard.may_hold(&blocks, tool));
                kept.map(|(index, _)| index).collect()
            }
            Self::ReaderTool {} => guard.reader_tool().into(),
            Self::Waiting {} => guard.waiting()?.iter().map(|question| language.question(question)).collect(),
            Self::Question { id } => guard.question(&id)?.map(|question| language.question(&question)).into(),
            Self::Answer { id, answer, by } => language.question(&guard.answer(&id, answer.into(), &by)?),
            Self::Log { conversation, tool, decision, limit } => {
                to_value(guard.log(&Filter { conversation, tool, decision, limit, ..Filter::default() })?)?
            }
        })
    }
}
