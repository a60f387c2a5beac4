use std::borrow::Cow;

use sayso::envelope::{Block, mcp_definition};
use sayso::{Conversation, Sender, ToolCall, UserTurn};
use serde::Deserialize;
use serde_json::{Value, to_value};

use crate::shapes::Given;
use crate::{Failure, Language};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Hear {
        block: Block,
    },
    Follow {
        turns: Vec<UserTurn>,
    },
    Declare {
        tools: Vec<Value>,
        server: Option<String>,
    },
    Context {
        facts: Value,
    },
    /// Decides a call ahead of its `Admit`, for frameworks that ask for approval in an earlier phase.
    Check(ToolCall),
    Admit(ToolCall),
    /// An answer from the conversation's own user.
    Confirm {
        id: String,
        answer: Given,
        by: String,
    },
    /// Gives the edited text, or null if it is clean.
    Observe {
        call_id: String,
        json: bool,
    },
    /// Likewise, for an error's text.
    Fail {
        call_id: String,
    },
    End {},
}

impl Request {
    pub(crate) fn answer(self, chat: &Conversation, text: &str, language: Language) -> Result<Value, Failure> {
        let edited = |scanned: Cow<'_, str>| (scanned != text).then(|| scanned.into_owned()).into();
        Ok(match self {
            Self::Hear { block } => to_value(chat.hear_block(block)?)?,
            Self::Follow { turns } => chat.follow(&turns)?.into(),
            Self::Declare { tools, server } => {
                let grouped = |tool: &Value| tool.get("functionDeclarations").and_then(Value::as_array).cloned();
                let tools = tools.into_iter().flat_map(|tool| grouped(&tool).unwrap_or_else(|| vec![tool]));
                let definitions: Vec<Value> = tools.filter_map(|tool| mcp_definition(&tool)).collect();
                chat.declare(server.as_deref(), &definitions)?.into()
            }
            Self::Context { facts } => chat.context(&facts)?.into(),
            Self::Check(call) => language.verdict(&call, &chat.authorize(&call)),
            Self::Admit(call) => language.verdict(&call, &chat.admit(&call)),
            Self::Confirm { id, answer, by } => {
                // An outsider cannot approve: their question is a ticket for staff.
                if chat.guard().question(&id)?.is_some_and(|question| !question.ticket) {
                    chat.guard().answer(&id, answer.into(), &by)?;
                }
                Value::Null
            }
            Self::Observe { call_id, json: false } => edited(chat.observe(&call_id, text)?.text),
            Self::Observe { call_id, json: true } => {
                let from = Sender { call_id: Some(&call_id), structured: Some(text), server: None };
                edited(chat.observe_json(from, text)?.text)
            }
            Self::Fail { call_id } => edited(chat.fail(&call_id, text)?.into()),
            Self::End {} => chat.end()?.into(),
        })
    }
}
