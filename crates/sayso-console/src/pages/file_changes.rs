//! What commands changed in a project, with the way to take it back.

use std::path::Path;
use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Event, Guard, Record, Timestamp};
use sayso_undo::{Cause, Change, Plan, Remedy, SavedWork, Step};
use serde_json::json;

use super::PageQuery;
use super::icon::Icon;
use super::parts::{Tone, chip, clock_time, empty, encoded, tile};
use super::text::{clipped, counted, short};
use crate::Error;

const MOST_STEPS: usize = 50;
const MOST_FILES: usize = 200;

/// A call's step begins a moment before its record is written, or once its question is answered.
const BEFORE_ITS_RECORD: Duration = Duration::from_secs(2);

/// How much of a command tells its step from others.
const TELLING: usize = 60;

pub fn url(folder: &str) -> String {
    format!("{CONSOLE_PATH}changes?project={}", encoded(folder))
}

pub fn saved_work(guard: &Guard, folder: &str) -> SavedWork {
    SavedWork::new(guard.home(), &sayso_undo::project_of(guard.home(), Path::new(folder)))
}

pub fn page(guard: &Guard, query: &PageQuery) -> Result<Markup, Error> {
    let work = saved_work(guard, &query.project);
    let (steps, project) = (work.steps()?, work.project().to_string_lossy());
    let chosen = match (query.step, query.at) {
        (Some(id), _) => steps.iter().find(|step| step.id == id),
        (None, Some(at)) => guard.record(&at.to_string())?.and_then(|record| step_of(&record, &steps)),
        (None, None) => steps.first(),
    };
    Ok(html! {
        .heading { h1 #title tabindex="-1" { "File changes" } p { (short(&project)) } }
        @match chosen {
            Some(step) => (card(&project, step, &work.plan(std::slice::from_ref(step))?)),
            None => (empty(Icon::Pen, "No changes are saved", "It changed no file in this project, or its saved work has expired.")),
        }
        @if !steps.is_empty() {
            h2.section { "All steps" }
            ul.card.rows {
                @for step in steps.iter().take(MOST_STEPS) {
                    li { a.row id={ "step-" (step.id) } href={ (url(&project)) "&step=" (step.id) } data-stop {
                        div { p.title.line { (label(step)) } p { (started(step)) } }
                        @if step.is_undone { (chip(Tone::Plain, Icon::Back, "Undone")) }
                    } }
                }
            }
        }
    })
}

/// The first step since the call that bears its command, or its tool's name.
fn step_of<'a>(record: &Record, steps: &'a [Step]) -> Option<&'a Step> {
    let Event::Call { call, .. } = &record.event else { return None };
    let command =
        call.arguments.get("command").and_then(|command| command.as_str()).filter(|_| call.tool != "apply_patch");
    let start: String = command.unwrap_or(&call.tool).chars().take(TELLING).collect();
    let since =
        SystemTime::UNIX_EPOCH + Duration::from_millis(record.time.as_millisecond().unsigned_abs()) - BEFORE_ITS_RECORD;
    steps.iter().rfind(|step| step.cause == Cause::Command && step.started >= since && step.label.contains(&start))
}

fn card(project: &str, step: &Step, plan: &Plan) -> Markup {
    // What needs attention comes first, in case the list is cut.
    let mut files: Vec<&Change> = plan.iter().filter(|change| change.repository().is_none()).collect();
    files.sort_by_key(|change| !change.has_newer_work && change.remedy != Remedy::Unavailable);
    html! {
        article.card #chosen tabindex="-1" data-stop {
            header { (tile(Tone::Plain, Icon::Prompt)) div { h2 { (label(step)) } p { (started(step)) } } }
            .body {
                @if plan.is_empty() { p.meta { "Everything is as it was before this step." } }
                ul.files { @for change in files.iter().take(MOST_FILES) { li { (file(change)) } } }
                @if files.len() > MOST_FILES { p.meta { "And " (counted(files.len() - MOST_FILES, "more file")) "." } }
                @if files.len() < plan.len() { p.meta { "It also changed git’s branches, index or settings." } }
            }
            @if !plan.is_empty() {
                footer {
                    p.meta { "What an undo replaces is saved too, so you can undo that in turn." }
                    .buttons {
                        button.primary #undo data-post="undo" data-body=(json!({ "project": project, "step": step.id })) data-grants {
                            "Undo these changes"
                        }
                    }
                }
            }
        }
    }
}

fn file(change: &Change) -> Markup {
    let (tone, what) = match change.remedy {
        Remedy::Recreate => (Tone::Bad, "deleted"),
        Remedy::Revert => (Tone::Wary, "changed"),
        Remedy::Remove => (Tone::Good, "created"),
        Remedy::Unavailable => (Tone::Plain, "too large to undo"),
    };
    html! {
        span.chip.(tone) { (what) } " "
        code.name { (clipped(&change.path.to_string_lossy(), usize::MAX)) @if change.is_folder() { "/" } }
        @if change.has_newer_work { " " span.meta { "It has changed again since, and an undo replaces that too." } }
    }
}

fn label(step: &Step) -> Markup {
    html! {
        @match step.cause {
            Cause::Command => code.name { (short(&step.label)) },
            Cause::Other => "Changes between commands",
            Cause::Undo => "An undo",
            Cause::Redo => "The undoing of an undo",
        }
    }
}

fn started(step: &Step) -> Markup {
    clock_time(Timestamp::try_from(step.started).unwrap_or_default())
}
