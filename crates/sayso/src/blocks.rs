//! The Guard in the envelope's terms, for those who write their own agent loop.

use std::fmt::Display;

use sayso_envelope::{Block, ToolUse};
use sayso_gate::{Origin, ToolCall, Trust};
use serde_json::Value;

use crate::{Conversation, Error, Outcome, Permit, Question, READER_TOOL, Sender, Verdict};

/// What became of a call that [`Conversation::run`] was given.
#[derive(Debug)]
#[must_use]
pub enum Ran {
    /// The call's result for the model; or why it was refused, or failed.
    Result(Block),
    /// A person must answer first. Run the same call again afterwards.
    Ask(Box<Question>),
}

/// What [`Conversation::run`] does with a call that has been decided. The libraries of all languages share it.
#[derive(Debug)]
#[must_use]
pub enum Start {
    /// Call the tool with these arguments.
    Run(Value),
    /// The tool is not called.
    Stop(Ran),
}

impl Start {
    /// A ticket waits for staff, so the model is told of it and goes on.
    pub fn of(call: ToolCall, verdict: Verdict<Permit>) -> Self {
        let told = |message| Self::Stop(Ran::Result(Block::tool_error(&call.id, message)));
        match verdict {
            Verdict::Allow(_) => Self::Run(call.arguments),
            Verdict::Ask(question) if question.ticket => told(question.message()),
            Verdict::Ask(question) => Self::Stop(Ran::Ask(Box::new(question))),
            Verdict::Deny(refusal) => told(refusal.message),
        }
    }
}

impl Conversation {
    /// Tells the Guard of `block`, and gives it back to be sent, with any injected passages withheld.
    pub fn hear_block(&self, block: Block) -> Result<Block, Error> {
        let origin = block.origin();
        if let Some(call_id) = block.tool_use_id().map(str::to_owned) {
            let shown = |text: String| Ok(self.quarantine(&call_id, self.observe(&call_id, &text)?.text)?.into_owned());
            return block.try_map_text(shown);
        }
        if origin == Origin::ToolData || (origin == Origin::User && block.trust_level() < Trust::Medium) {
            return block.try_map_text(|text| self.observe_loose(&text));
        }
        self.hear(origin, &block.content().unlabelled_text())?;
        Ok(block)
    }

    /// Records that an allowed call failed, and gives its error `message` as the model may see it.
    pub fn fail(&self, call_id: &str, message: &str) -> Result<String, Error> {
        self.settle(call_id, Outcome::Failed)?;
        let shown: String = serde_json::from_str(&self.observe_error(None, &serde_json::to_string(message)?)?.text)?;
        Ok(self.quarantine(call_id, shown.into())?.into_owned())
    }

    /// Decides `call`, gives its arguments to `tool` only if it may run, and scans what comes back.
    ///
    /// ```
    /// use sayso::envelope::{Block, ToolUse};
    /// use sayso::{Door, Guard, Ran};
    ///
    /// # let home = tempfile::tempdir()?;
    /// let chat = Guard::open_at(home.path())?.conversation(Door::Library, "chat-1");
    /// let mut blocks = vec![chat.hear_block(Block::user("What is in my notes?"))?];
    ///
    /// let call = ToolUse { id: "1".into(), name: "read_notes".into(), arguments: serde_json::json!({}) };
    /// match chat.run(&call, |_| Ok::<_, std::io::Error>("Buy milk.".to_owned()))? {
    ///     Ran::Result(result) => blocks.extend([Block::calls([call]), result]),
    ///     Ran::Ask(question) => eprintln!("{}", question.describe()),
    /// }
    /// assert_eq!(blocks[2].content().unlabelled_text(), "Buy milk.");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run<E: Display>(
        &self,
        call: &ToolUse,
        tool: impl FnOnce(&Value) -> Result<String, E>,
    ) -> Result<Ran, Error> {
        match self.start(call) {
            Start::Run(arguments) => self.finish(call, tool(&arguments)),
            Start::Stop(ran) => Ok(ran),
        }
    }

    /// Like [`run`](Self::run), for an async tool. The Guard's own work blocks, briefly.
    pub async fn run_async<E: Display>(
        &self,
        call: &ToolUse,
        tool: impl AsyncFnOnce(&Value) -> Result<String, E>,
    ) -> Result<Ran, Error> {
        match self.start(call) {
            Start::Run(arguments) => self.finish(call, tool(&arguments).await),
            Start::Stop(ran) => Ok(ran),
        }
    }

    /// The call to decide, with its handles filled in; or its result, if it is for the reader, for a tool that does not exist, or
    /// cannot be filled in.
    pub fn prepare(&self, call: &ToolUse, tool_exists: bool) -> Result<ToolCall, Box<Block>> {
        let failed = |why: &dyn Display| Box::new(Block::tool_error(&call.id, why.to_string()));
        if call.name == READER_TOOL {
            let answer = self.read(&call.arguments).map_err(|error| failed(&error))?;
            return Err(Box::new(Block::tool_result(&call.id, answer.to_string())));
        }
        if !tool_exists {
            return Err(failed(&"There is no such tool."));
        }
        let mut call = ToolCall::new(&call.id, &call.name, call.arguments.clone());
        self.fill_call(&mut call).map_err(|error| failed(&error))?;
        Ok(call)
    }

    fn start(&self, call: &ToolUse) -> Start {
        match self.prepare(call, true) {
            Ok(call) => {
                let verdict = self.admit(&call);
                Start::of(call, verdict)
            }
            Err(result) => Start::Stop(Ran::Result(*result)),
        }
    }

    fn finish(&self, call: &ToolUse, outcome: Result<String, impl Display>) -> Result<Ran, Error> {
        Ok(Ran::Result(match outcome {
            Ok(text) => self.hear_block(Block::tool_result(&call.id, text))?,
            Err(error) => Block::tool_error(&call.id, self.fail(&call.id, &error.to_string())?),
        }))
    }

    /// Inspects text that is no call's result.
    fn observe_loose(&self, text: &str) -> Result<String, Error> {
        let quoted = serde_json::to_string(text)?;
        Ok(serde_json::from_str(&self.observe_json(Sender::default(), &quoted)?.text)?)
    }
}
