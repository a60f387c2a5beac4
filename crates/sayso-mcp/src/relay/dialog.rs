//! sayso's questions, as forms for the host's own dialog.

use std::sync::Arc;

use sayso::{Answer, Question, visible};
use serde_json::{Value, json};

use super::exchange::Exchange;
use crate::pins::Change;

const FIELD: &str = "answer";

pub enum Said<T> {
    Answer(T),
    /// The dialog was dismissed, or the host has nobody to show it to.
    Nothing,
    /// The host could not show the dialog.
    Broken,
}

/// Whether the client can show a form.
pub fn is_offered(exchange: &Exchange) -> bool {
    let capabilities = exchange.capabilities();
    let modes = capabilities.get("elicitation").and_then(Value::as_object);
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

pub async fn about_call(exchange: &Arc<Exchange>, question: &Question) -> Said<Answer> {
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
        Answer::No => (*answer, "no", "No"),
    });
    choose(exchange, &message, "Allow this call?", &choices.collect::<Vec<_>>(), Answer::No).await
}

pub async fn accepts(exchange: &Arc<Exchange>, change: &Change) -> bool {
    // The host may keep the dialog where a model reads it.
    let diff = crate::log::harmless(&exchange.session.guard, change.server(), &change.diff());
    let message = format!("sayso needs your approval. {change} since it was first used:\n\n{diff}");
    let choices = [(true, "accept", "Accept the change"), (false, "no", "No")];
    matches!(choose(exchange, &message, "Accept this change?", &choices, false).await, Said::Answer(true))
}

/// The form has no default, so a host that accepts it unseen chooses nothing.
async fn choose<T: Copy>(
    exchange: &Arc<Exchange>,
    message: &str,
    title: &str,
    choices: &[(T, &str, &str)],
    declined: T,
) -> Said<T> {
    let (values, labels): (Vec<&str>, Vec<&str>) = choices.iter().map(|(_, value, label)| (*value, *label)).unzip();
    // `enumNames` is the one way to label choices that every revision has.
    let field = json!({"type": "string", "title": title, "enum": values, "enumNames": labels});
    let schema = json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]});
    let form = json!({"message": message, "requestedSchema": schema});
    let Ok(result) = exchange.ask("sayso", "elicitation/create", form).await else { return Said::Broken };
    let chosen = result.get("content").and_then(|content| content.get(FIELD)?.as_str());
    match (result.get("action").and_then(Value::as_str), choices.iter().find(|(_, value, _)| Some(*value) == chosen)) {
        (Some("accept"), Some((choice, ..))) => Said::Answer(*choice),
        (Some("decline"), _) => Said::Answer(declined),
        _ => Said::Nothing,
    }
}
