use std::fmt::Write as _;
use std::io::Write;
use std::process::ExitCode;

use sayso::{Assessment, Decision, Event, Filter, Guard, Judgement, Origin, Permission, Record, Source};

use crate::report::unless_reader_left;
use crate::terminal::{excerpt, local, open_for_reading};

/// How many records around the call are searched for its request, its sources and its outcome.
const RECORDS_SEARCHED: usize = 2000;

/// Explain a decision, down to the result that each value came from
#[derive(clap::Args)]
pub struct Args {
    /// A record's number, from `sayso log` or a refusal, or a question's id. Left out, the last call that did not simply run
    id: Option<String>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let record = match &self.id {
            Some(id) => find(&guard, id)?,
            None => last_stopped(&guard)?.ok_or_else(|| miette::miette!("no call has been asked about or refused"))?,
        };
        let around = Filter {
            conversation: Some(record.conversation.clone()),
            limit: Some(RECORDS_SEARCHED),
            ..Filter::default()
        };
        let before = guard.log(&Filter { before: Some(record.sequence), ..around.clone() })?;
        let after = guard.log(&Filter { after: Some(record.sequence), ..around })?;
        let tool = excerpt(record.tool.as_deref().unwrap_or_default(), 100);
        let mut text = format!(
            "Record {}, {}, conversation {}\n\n",
            record.id,
            local(record.time),
            excerpt(&record.conversation, 60)
        );
        match &record.event {
            Event::Call { call, judgement, enforced, .. } => {
                explain(&mut text, &tool, judgement, *enforced, &before);
                outcome(&mut text, &call.id, &after);
                advise(&mut text, judgement, &record.id, &guard);
            }
            Event::Refused { reason, .. } => text += &format!("sayso refused {tool} without judging it. {reason}\n"),
            Event::Erased { .. } => miette::bail!("the content of record {} was erased", record.id),
            other => miette::bail!(
                "record {0} is no decision but a `{1}` record; `sayso log --after {0}` shows it and what followed",
                record.id,
                other.kind()
            ),
        }
        unless_reader_left(anstream::stdout().write_all(text.as_bytes()))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn find(guard: &Guard, id: &str) -> miette::Result<Record> {
    let record = guard.question(id)?.map_or_else(|| id.to_owned(), |question| question.record);
    guard.record(&record)?.ok_or_else(|| miette::miette!("there is no record or question {}", excerpt(id, 60)))
}

fn last_stopped(guard: &Guard) -> miette::Result<Option<Record>> {
    let last = |decision| guard.log(&Filter { decision: Some(decision), limit: Some(1), ..Filter::default() });
    Ok(last(Decision::Ask)?.into_iter().chain(last(Decision::Deny)?).max_by_key(|record| record.sequence))
}

fn explain(text: &mut String, tool: &str, judgement: &Judgement, enforced: bool, before: &[Record]) {
    let did = match (judgement.decision, enforced) {
        (Decision::Allow, _) => "allowed",
        (Decision::Ask, true) => "asked about",
        (Decision::Deny, true) => "refused",
        (Decision::Ask, false) => "was only observing, or it would have asked about",
        (Decision::Deny, false) => "was only observing, or it would have refused",
    };
    let _ =
        writeln!(text, "sayso {did} {tool}, by the rule `{}`.\n{}\n", judgement.rule, excerpt(&judgement.reason, 500));
    let request = before.iter().rev().find_map(|record| match &record.event {
        Event::Heard { origin: Origin::User, text } => {
            Some(format!("Your last words (record {}): {}", record.id, excerpt(text, 300)))
        }
        _ => None,
    });
    if let Some(request) = request {
        let _ = writeln!(text, "{request}");
    } else if judgement.decision != Decision::Allow {
        text.push_str("sayso heard none of your words, so only a standing permission could ask for this.\n");
    }
    explain_grants(text, judgement, before);
    for action in
        judgement.actions.iter().filter(|action| !action.arguments.is_empty() || action.effect.is_consequential())
    {
        explain_action(text, action, before);
    }
    if judgement.review {
        text.push_str("\nThis call followed an injection. `sayso console` shows the passage for review.\n");
    }
}

/// The grants that cover the call; or else what the planner made of the request.
fn explain_grants(text: &mut String, judgement: &Judgement, before: &[Record]) {
    let list =
        |grants: &[String]| grants.iter().map(|grant| format!("  {}\n", excerpt(grant, 500))).collect::<String>();
    if !judgement.grants.is_empty() {
        let _ = write!(text, "Covered by:\n{}", list(&judgement.grants));
    }
    let mut this_turn =
        before.iter().rev().take_while(|record| !matches!(record.event, Event::Heard { origin: Origin::User, .. }));
    let plan = this_turn.find(|record| matches!(record.event, Event::Planned { .. }));
    if let Some(Record { id, event: Event::Planned { grants, failure }, .. }) =
        plan.filter(|_| judgement.decision == Decision::Ask)
    {
        let _ = match failure {
            Some(why) => writeln!(text, "The planner failed (record {id}): {}", excerpt(why, 300)),
            None if grants.is_empty() => writeln!(text, "The planner granted nothing (record {id})."),
            None => write!(text, "The planner granted only this (record {id}):\n{}", list(grants)),
        };
    }
}

fn explain_action(text: &mut String, action: &Assessment, before: &[Record]) {
    let asked = match (action.effect.is_consequential(), action.requested) {
        (false, _) => "",
        (true, true) => " You asked for this kind of action.",
        (true, false) => " You did not ask for this kind of action.",
    };
    let _ = writeln!(text, "\nEffect: {}.{asked}", action.effect);
    for target in action.arguments.iter().filter(|argument| argument.target.is_some()) {
        let vouches = if target.source.vouches() { "which vouches for it" } else { "which vouches for nothing" };
        let (name, source) = (excerpt(&target.argument, 60), excerpt(&target.source.to_string(), 200));
        let _ = writeln!(text, "  {name} = {}\n    came from {source}, {vouches}.", excerpt(&target.value, 300));
        trace(text, &target.source, &target.value, before);
    }
    for leak in &action.leaks {
        let _ = writeln!(text, "  {} holds {}.", excerpt(&leak.argument, 60), leak.what);
    }
}

/// The call whose result held the value, and the withheld passage if it stood in one.
fn trace(text: &mut String, source: &Source, value: &str, before: &[Record]) {
    for record in before.iter().filter(|record| source.call().is_some() && record.event.call_id() == source.call()) {
        let _ = match &record.event {
            Event::Call { call, .. } => {
                writeln!(
                    text,
                    "    That was record {}: {} {}",
                    record.id,
                    excerpt(&call.tool, 100),
                    excerpt(&call.arguments.to_string(), 200)
                )
            }
            Event::Result { passages, .. } if matches!(source, Source::Flagged { .. }) => {
                let passage = passages.iter().find(|passage| passage.contains(value)).or(passages.first());
                writeln!(
                    text,
                    "    Withheld in record {}: {}",
                    record.id,
                    excerpt(passage.map_or("", String::as_str), 400)
                )
            }
            _ => Ok(()),
        };
    }
}

fn outcome(text: &mut String, call_id: &str, after: &[Record]) {
    for record in after.iter().filter(|record| record.event.call_id() == Some(call_id)) {
        if let Event::Answer { answer, approver, .. } = &record.event {
            let _ = writeln!(
                text,
                "\nAnswered {} by {} (record {}).",
                serde_json::json!(answer),
                excerpt(approver, 60),
                record.id
            );
        }
    }
}

/// Gives what can be pasted: a whole `allow` if the settings have none, and else its new entries.
fn advise(text: &mut String, judgement: &Judgement, record: &str, guard: &Guard) {
    if judgement.always.is_empty() {
        return;
    }
    let entry = |permission: &Permission| format!("  {},\n", excerpt(&permission.to_string(), usize::MAX));
    let entries: String = judgement.always.iter().map(entry).collect();
    let (place, lines) = match guard.config().allow.is_empty() {
        true => ("at the top of", format!("allow = [\n{entries}]\n")),
        false => ("to `allow` in", entries),
    };
    let file = guard.home().join("sayso.toml");
    let _ = write!(
        text,
        "\nTo let such calls run unasked, run `sayso allow {record}`, or add this {place} {}:\n{lines}",
        file.display()
    );
}
