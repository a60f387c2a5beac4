use std::collections::HashSet;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anstyle::Style;
use sayso::{Answer, Guard, Question, QuestionState};

use crate::report::{counted, unless_reader_left};
use crate::terminal::{Person, excerpt, local, open_for_reading, operator, targets, write_json_line};

const BOLD: Style = Style::new().bold();

/// A longer description may have scrolled its targets out of sight.
const LINES_IN_SIGHT: usize = 16;

/// Answer the calls that wait for approval
///
/// It needs a terminal, and shows each call before it takes an answer. No option approves anything.
#[derive(clap::Args)]
pub struct Args {
    /// A question's id, or the start of it [default: every waiting question]
    id: Option<String>,
    /// Stay, and show new questions as they come
    #[arg(long, short, conflicts_with = "id")]
    watch: bool,
    /// Only list the waiting questions
    #[arg(long, short, conflicts_with_all = ["id", "watch"])]
    list: bool,
    /// List them as JSON, one a line
    #[arg(long, requires = "list")]
    json: bool,
}

enum Choice {
    Answer(Answer),
    Together,
    Skip,
    Quit,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        if self.list {
            unless_reader_left(list(&open_for_reading()?.waiting()?, self.json))?;
            return Ok(ExitCode::SUCCESS);
        }
        let person = Person::at_terminal("sayso approve")?;
        let guard = open_for_reading()?;
        let mut shown = HashSet::new();
        if self.watch {
            person.show("Waiting for questions. Ctrl-C stops.")?;
        }
        loop {
            let mut waiting = guard.waiting()?;
            waiting.retain(|question| !shown.contains(&question.id) && self.selects(question));
            let Some(first) = waiting.first().cloned() else {
                match (&self.id, shown.is_empty()) {
                    _ if self.watch => {
                        std::thread::sleep(Duration::from_millis(250));
                        continue;
                    }
                    (Some(id), true) => miette::bail!("{}", why_not_waiting(&guard, id)?),
                    (None, true) => person.show("No call is waiting for approval.")?,
                    (_, false) => {}
                }
                return Ok(ExitCode::SUCCESS);
            };
            waiting.retain(|question| question.is_like(&first));

            person.show(&description(&first))?;
            let mut choice = choose(&person, &first, waiting.len() - 1)?;
            if matches!(choice, Choice::Together) {
                waiting.iter().skip(1).try_for_each(|question| person.show(&description(question)))?;
                choice = choose_for_all(&person, &waiting)?;
            } else {
                waiting.truncate(1);
            }
            for question in waiting {
                match choice {
                    Choice::Answer(answer) => person.show(&submit(&guard, &question, answer)?)?,
                    Choice::Quit => return Ok(ExitCode::SUCCESS),
                    Choice::Together | Choice::Skip => {}
                }
                shown.insert(question.id);
            }
        }
    }

    fn selects(&self, question: &Question) -> bool {
        self.id.as_ref().is_none_or(|id| question.id.starts_with(&id.to_lowercase()))
    }
}

fn list(waiting: &[Question], json: bool) -> std::io::Result<()> {
    let mut out = anstream::stdout().lock();
    if waiting.is_empty() && !json {
        writeln!(out, "No call is waiting for approval.")?;
    }
    waiting.iter().try_for_each(|question| match json {
        true => write_json_line(&mut out, question),
        false => writeln!(out, "{}  {}  {}", question.id, local(question.asked), summary(question, 60)),
    })
}

fn summary(question: &Question, limit: usize) -> String {
    format!("{} {}", excerpt(&question.call.tool, 60), targets(&question.judgement, limit)).trim_end().to_owned()
}

fn description(question: &Question) -> String {
    let kind = if question.ticket { "Ticket" } else { "Question" };
    let (conversation, expires) = (excerpt(&question.conversation, 60), local(question.expires));
    let described = question.describe_fully();
    let mut text =
        format!("\n{BOLD}{kind} {}{BOLD:#} in {conversation}, open until {expires}\n{described}\n", question.id);
    if described.lines().count() > LINES_IN_SIGHT || described.len() > 80 * LINES_IN_SIGHT {
        text += &format!("\n{BOLD}The call above: {}{BOLD:#}\n", summary(question, 200));
    }
    text
}

fn choose(person: &Person, question: &Question, similar: usize) -> miette::Result<Choice> {
    let mut options = vec![("y", "yes, once".to_owned(), Choice::Answer(Answer::Once))];
    if question.choices().contains(&Answer::Always) {
        let permissions =
            question.judgement.always.iter().map(|permission| excerpt(&permission.to_string(), usize::MAX));
        let always = permissions.fold("always allow".to_owned(), |text, line| format!("{text}\n       {line}"));
        options.push(("a", always, Choice::Answer(Answer::Always)));
        options.push(("c", "allow that in this conversation only".into(), Choice::Answer(Answer::Conversation)));
    }
    if question.choices().contains(&Answer::OnlyReads) {
        options.push((
            "r",
            "this tool only reads; do not ask about it again".into(),
            Choice::Answer(Answer::OnlyReads),
        ));
    }
    options.push(("n", "no".into(), Choice::Answer(Answer::No)));
    if similar > 0 {
        let label = format!("show {} and answer them together", counted(similar, "similar call"));
        options.push(("t", label, Choice::Together));
    }
    pick(person, options)
}

fn choose_for_all(person: &Person, questions: &[Question]) -> miette::Result<Choice> {
    questions.iter().try_for_each(|question| person.show(&format!("{BOLD}{}{BOLD:#}", summary(question, 200))))?;
    let yes = ("y", format!("yes, once, to all {}", questions.len()), Choice::Answer(Answer::Once));
    pick(person, vec![yes, ("n", "no to all".into(), Choice::Answer(Answer::No))])
}

/// There is no default: a stray Enter answers nothing.
fn pick(person: &Person, mut options: Vec<(&str, String, Choice)>) -> miette::Result<Choice> {
    options.extend([("s", "skip".into(), Choice::Skip), ("q", "quit".into(), Choice::Quit)]);
    options.iter().try_for_each(|(key, label, _)| person.show(&format!("  {BOLD}{key}{BOLD:#}  {label}")))?;
    let keys: Vec<_> = options.iter().map(|(key, ..)| *key).collect();
    loop {
        let Some(typed) = person.ask(&format!("Your answer [{}]:", keys.join("/")))? else { return Ok(Choice::Quit) };
        let typed = match typed.as_str() {
            "yes" | "once" => "y",
            "no" => "n",
            "always" => "a",
            other => other,
        };
        if let Some(index) = keys.iter().position(|key| *key == typed) {
            return Ok(options.swap_remove(index).2);
        }
    }
}

/// Gives the answer, and says what came of it.
fn submit(guard: &Guard, question: &Question, answer: Answer) -> miette::Result<String> {
    let approver = operator();
    let outcome = guard.answer(&question.id, answer, &approver)?;
    let ours = outcome.answered.as_ref().is_some_and(|given| given.answer == answer && given.approver == approver);
    Ok(match answer {
        _ if !ours => format!("Too late: {}.", standing(&outcome)),
        Answer::No => "Refused.".into(),
        Answer::Once => "Approved. If the agent has stopped waiting, tell it to try again.".into(),
        Answer::Conversation | Answer::Always | Answer::OnlyReads => {
            "Approved. `sayso permissions` lists and revokes permissions.".into()
        }
    })
}

fn why_not_waiting(guard: &Guard, id: &str) -> miette::Result<String> {
    let unknown = || format!("no waiting question has the id {}; `sayso approve --list` shows them", excerpt(id, 60));
    Ok(guard.question(id)?.as_ref().map_or_else(unknown, standing))
}

fn standing(question: &Question) -> String {
    let by = question.answered.as_ref().map(|answered| excerpt(&answered.approver, 60)).unwrap_or_default();
    match question.state {
        QuestionState::Approved => format!("it was approved by {by}"),
        QuestionState::Refused => format!("it was refused by {by}"),
        QuestionState::Expired => "the question has expired".into(),
        QuestionState::Waiting => "the agent's host is asking in its own dialog".into(),
    }
}
