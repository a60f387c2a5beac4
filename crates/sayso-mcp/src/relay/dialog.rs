//! sayso's questions, as forms for the host's own dialog.

use std::sync::Arc;

use sayso::{Answer, Question, visible};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::portable;
use crate::pins::Change;
use crate::wire::Message;

const KEY: &str = "sayso";
const FIELD: &str = "answer";

pub enum Said<T> {
    Answer(T),
    /// The dialog was dismissed, or the host has nobody to show it to.
    Nothing,
    /// The host could not show the dialog.
    Broken,
}

struct Form<T> {
    message: String,
    title: &'static str,
    /// Each with its value and its label.
    choices: Vec<(T, &'static str, &'static str)>,
    declined: T,
}

/// Whether the client can show a form.
pub fn is_offered(exchange: &Exchange) -> bool {
    let capabilities = exchange.capabilities();
    let modes = capabilities.get("elicitation").and_then(Value::as_object);
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// The error is a result for the client, which will come back with the answer.
pub async fn about_call(exchange: &Arc<Exchange>, question: &Question) -> Result<Said<Answer>, Message> {
    let (form, guard) = (form_for(question), &exchange.session.guard);
    if !portable::asks_by_result(exchange) {
        return Ok(form.put(exchange).await);
    }
    match exchange.answer.as_ref().and_then(|answer| answer.to(guard, question, KEY)) {
        Some(result) => Ok(form.read(&result)),
        None => Err(portable::asking(guard, question, KEY, form.to_json())),
    }
}

fn form_for(question: &Question) -> Form<Answer> {
    let mut message = format!("sayso needs your approval. {}", question.describe());
    if question.choices().contains(&Answer::Always) {
        message += "\n\nFor this conversation or always, you would allow:";
        for permission in &question.judgement.always {
            message += &format!("\n  {}", visible(&permission.to_string()).replace('\n', "\\n"));
        }
    }
    let choices = question.choices().iter().map(|answer| match answer {
        Answer::Once => (*answer, "once", "Allow once"),
        Answer::Conversation => (*answer, "conversation", "Allow for this conversation"),
        Answer::Always => (*answer, "always", "Always allow"),
        Answer::OnlyReads => (*answer, "only_reads", "This tool only reads"),
        Answer::No => (*answer, "no", "No"),
    });
    Form { message, title: "Allow this call?", choices: choices.collect(), declined: Answer::No }
}

pub async fn accepts(exchange: &Arc<Exchange>, change: &Change) -> bool {
    // The host may keep the dialog where a model reads it.
    let diff = crate::log::harmless(&exchange.session.guard, change.server(), &change.diff());
    let message = format!("sayso needs your approval. {change} since it was first used:\n\n{diff}");
    let choices = vec![(true, "accept", "Accept the change"), (false, "no", "No")];
    let form = Form { message, title: "Accept this change?", choices, declined: false };
    matches!(form.put(exchange).await, Said::Answer(true))
}

impl<T: Copy> Form<T> {
    async fn put(&self, exchange: &Arc<Exchange>) -> Said<T> {
        exchange.ask(KEY, "elicitation/create", self.to_json()).await.map_or(Said::Broken, |result| self.read(&result))
    }

    /// The form has no default, so a host that accepts it unseen chooses nothing.
    fn to_json(&self) -> Value {
        let (values, labels): (Vec<&str>, Vec<&str>) =
            self.choices.iter().map(|(_, value, label)| (*value, *label)).unzip();
        // `enumNames` is the one way to label choices that every revision has.
        let field = json!({"type": "string", "title": self.title, "enum": values, "enumNames": labels});
        let schema = json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]});
        json!({"message": self.message, "requestedSchema": schema})
    }

    fn read(&self, result: &Value) -> Said<T> {
        let chosen = result.get("content").and_then(|content| content.get(FIELD)?.as_str());
        let choice = self.choices.iter().find(|(_, value, _)| Some(*value) == chosen);
        match (result.get("action").and_then(Value::as_str), choice) {
            (Some("accept"), Some((choice, ..))) => Said::Answer(*choice),
            (Some("decline"), _) => Said::Answer(self.declined),
            _ => Said::Nothing,
        }
    }
}
