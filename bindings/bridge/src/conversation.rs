use std::borrow::Cow;
use std::path::PathBuf;

use sayso::envelope::{Block, ToolUse, mcp_definitions};
use sayso::{
    Attempt, Conversation, HANDLE_PREFIX, Permit, PlanRequest, Ran, Sender, Shown, Start, StatedGrant, ToolCall,
    UserTurn, Verdict,
};
use serde::Deserialize;
use serde_json::{Value, json, to_value};

use crate::shapes::Given;
use crate::shell::{self, Shell};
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
    Check(Asked),
    Admit(Asked),
    /// The first half of `run`. Gives the `arguments` to call the tool with (null for its own), the call's `result`, or else what `Admit` would.
    Start {
        call: ToolUse,
        tool_exists: bool,
        #[serde(default)]
        may_plan: bool,
    },
    /// What the application's planner made of a request: `text`, unless there is a `failure`.
    AcceptPlan {
        request: String,
        failure: Option<String>,
    },
    WorkIn {
        folder: PathBuf,
    },
    Grant(StatedGrant),
    /// An answer from the conversation's own user.
    Confirm {
        id: String,
        answer: Given,
        by: String,
    },
    /// Gives the text that puts this turn's questions to the user in the chat.
    Confirmation {
        shown_last: bool,
        results: Vec<Value>,
    },
    Confirmed {},
    /// Gives the edited text, or null if it is clean.
    Observe {
        call_id: String,
        json: bool,
    },
    /// Likewise, for an error's text.
    Fail {
        call_id: String,
    },
    /// Gives the arguments with their handles filled in.
    Fill {
        call_id: String,
        arguments: Value,
    },
    /// Likewise, for the model's answer.
    FillAnswer {},
    /// Gives the model's answer with its unvouched links made inert.
    Defuse {},
    Read {
        arguments: Value,
    },
    End {},
}

/// A call to decide.
#[derive(Deserialize)]
pub(crate) struct Asked {
    #[serde(flatten)]
    call: ToolCall,
    /// The application has a planner, so the reply may be a `plan` to ask it for.
    #[serde(default)]
    may_plan: bool,
    /// The call is a shell command that the application will run.
    shell: Option<Shell>,
}

impl Request {
    pub(crate) fn answer(self, chat: &Conversation, text: &str, language: Language) -> Result<Value, Failure> {
        let edited = |scanned: Cow<'_, str>| (scanned != text).then(|| scanned.into_owned()).into();
        Ok(match self {
            Self::Hear { block } => to_value(chat.hear_block(block)?)?,
            Self::Follow { turns } => chat.follow(&turns)?.into(),
            Self::Declare { tools, server } => chat.declare(server.as_deref(), &mcp_definitions(&tools))?.into(),
            Self::Context { facts } => chat.context(&facts)?.into(),
            Self::Check(Asked { call, .. }) | Self::Admit(Asked { call, .. })
                if chat.guard().has_quarantine() && has_handle(&call) =>
            {
                let refusal = chat.refuse(&call, "It holds a handle, which this application does not fill in.");
                language.verdict(&call, &Verdict::<Permit>::Deny(refusal))
            }
            Self::Admit(Asked { call, may_plan, shell: Some(shell) }) => {
                shell.admit(chat, &call, may_plan, language)?
            }
            Self::Check(Asked { call, may_plan: false, .. }) => language.verdict(&call, &chat.authorize(&call)),
            Self::Check(Asked { call, .. }) => verdict_or_plan(language, &call, chat.try_authorize(&call)),
            Self::Admit(Asked { call, may_plan, .. }) => {
                verdict_or_plan(language, &call, attempt_to_admit(chat, &call, may_plan))
            }
            Self::Start { call, tool_exists, may_plan } => match chat.prepare(&call, tool_exists) {
                Ok(call) => start(chat, call, may_plan, language),
                Err(result) => json!({"result": result}),
            },
            Self::AcceptPlan { request, failure } => {
                let request: PlanRequest = serde_json::from_str(&request)?;
                chat.accept_plan(&request, failure.as_deref().map_or(Ok(text), Err))?.into()
            }
            Self::WorkIn { folder } => shell::work_in(chat, &folder)?.into(),
            Self::Grant(grant) => chat.grant(&grant)?.into(),
            Self::Confirm { id, answer, by } => {
                // An outsider cannot approve: their question is a ticket for staff.
                if chat.guard().question(&id)?.is_some_and(|question| !question.ticket) {
                    chat.guard().answer(&id, answer.into(), &by)?;
                }
                Value::Null
            }
            Self::Confirmation { shown_last, results } => {
                let text = |result: &Value| result.as_str().map_or_else(|| result.to_string(), Into::into);
                let results: Vec<String> = results.iter().map(text).collect();
                let results: Vec<&str> = results.iter().map(String::as_str).collect();
                chat.confirmation(if shown_last { Shown::Last } else { Shown::Unknown }, &results)?.into()
            }
            Self::Confirmed {} => chat.confirmed()?.iter().map(|call| language.question(&call.question)).collect(),
            Self::Observe { call_id, json: false } => {
                edited(chat.quarantine(&call_id, chat.observe(&call_id, text)?.text)?)
            }
            Self::Observe { call_id, json: true } => {
                let from = Sender { call_id: Some(&call_id), structured: Some(text), server: None };
                match chat.quarantine(&call_id, chat.observe_json(from, text)?.text)? {
                    handle if handle.starts_with(HANDLE_PREFIX) => Value::from(handle).to_string().into(),
                    data => edited(data),
                }
            }
            Self::Fail { call_id } => edited(chat.fail(&call_id, text)?.into()),
            Self::Fill { call_id, mut arguments } => {
                chat.fill_arguments(&call_id, &mut arguments).map(|_| arguments)?
            }
            Self::FillAnswer {} => chat.fill_answer(text)?.into(),
            Self::Defuse {} => chat.defuse(text).into(),
            Self::Read { arguments } => chat.read(&arguments)?,
            Self::End {} => chat.end()?.into(),
        })
    }
}

/// Only an application with a planner of its own is asked for a plan.
pub(crate) fn attempt_to_admit(chat: &Conversation, call: &ToolCall, may_plan: bool) -> Attempt<Permit> {
    if may_plan { chat.try_admit(call) } else { Attempt::Decided(chat.admit(call)) }
}

fn start(chat: &Conversation, call: ToolCall, may_plan: bool, language: Language) -> Value {
    let verdict = match attempt_to_admit(chat, &call, may_plan) {
        Attempt::Decided(verdict) => verdict,
        needs_plan => return verdict_or_plan(language, &call, needs_plan),
    };
    match Start::of(call.clone(), verdict) {
        // Without handles the application keeps its own values, which JSON may not hold as they are.
        Start::Run(arguments) => json!({"arguments": chat.guard().has_quarantine().then_some(arguments)}),
        Start::Stop(Ran::Result(result)) => json!({"result": result}),
        Start::Stop(Ran::Ask(question)) => language.verdict(&call, &Verdict::<Permit>::Ask(*question)),
    }
}

pub(crate) fn verdict_or_plan<T>(language: Language, call: &ToolCall, attempt: Attempt<T>) -> Value {
    match attempt {
        Attempt::Decided(verdict) => language.verdict(call, &verdict),
        // The request comes back as it is. As text, its numbers are safe from JavaScript's rounding.
        Attempt::NeedsPlan(request) => {
            json!({"plan": {"system": request.system, "user": request.user, "request": json!(request).to_string()}})
        }
    }
}

/// Judged as it stands and filled in later, a call would run with values that the gate never saw.
fn has_handle(call: &ToolCall) -> bool {
    call.arguments.to_string().contains(HANDLE_PREFIX)
}
