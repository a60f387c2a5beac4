//! Work that goes on after its request: plain pushes to the branch that was asked for, and replies on its pull request.

use sayso_action::values::{Link, paths};
use sayso_action::{Effect, Machine, Work, WorkStep};
use sayso_kernel::{Applies, Grant, Rule, Subject, Terms, Uses};
use sayso_reader::{CalledOff, Review};
use sayso_shell::{LAST_READ, Notebook, REVIEWED};

use super::assess::Assessed;
use super::case::Case;
use crate::evidence::{Digester, Key, Ledger, Ring};
use crate::grants::Basis;

/// The turns at which the user last called such work off. What was noted before them no longer counts.
const PUSHES_CALLED_OFF: &str = "work called off";
const REPLIES_CALLED_OFF: &str = "replies called off";

/// Noted once any requested pull request has been opened.
const OPENED_ANY: &str = "opened";

/// The repository of the pull request under review, if the user named it.
const REVIEWED_IN: &str = "reviewed in";

/// Stands in the notebook for the pull request under review, once that work has ended.
const NO_REVIEW: &str = "none";

/// The files and folders that say what CI runs. Of `package.json`, the scripts do.
const CI: [&str; 16] = [
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".gitlab",
    ".circleci",
    ".buildkite",
    ".ci",
    "Jenkinsfile",
    ".travis.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    ".drone.yml",
    "Makefile",
    "justfile",
    "Taskfile.yml",
    "package.json",
];
const MOST_CI_FILES: usize = 512;

/// Ends that work, until the user asks for it again.
pub fn call_off(what: CalledOff, ledger: &mut Ledger<'_>, digester: &Digester) {
    let turn = ledger.state.turn.to_string();
    if what != CalledOff::Nothing {
        ledger.put(Key::Shell(digester.exact(PUSHES_CALLED_OFF)), &turn);
    }
    if what == CalledOff::Everything {
        ledger.put(Key::Shell(digester.exact(REPLIES_CALLED_OFF)), &turn);
        ledger.put(Key::Shell(digester.exact(REVIEWED)), &NO_REVIEW);
    }
}

/// Notes the pull request whose review is to be answered. An unnamed one is the next that the agent reads, so it is
/// settled before any of its comments can suggest another.
pub fn begin_review(review: Review, ledger: &mut Ledger<'_>, digester: &Digester) {
    let (number, repository) = match review {
        Review::Number(number, repository) => (number.to_string(), repository),
        Review::Unnamed => Default::default(),
    };
    ledger.put(Key::Shell(digester.exact(REVIEWED_IN)), &repository);
    ledger.put(Key::Shell(digester.exact(REVIEWED)), &number);
}

impl Case<'_> {
    /// Offers a grant for each action of a call that goes on with work that the user asked for earlier.
    pub fn offer_continued_work(&mut self, all: &mut [Assessed], works: &[Option<Work>]) {
        let changes = all.iter().map(|it| &it.claim.action).filter(|action| action.effect >= Effect::Write);
        let changed: Vec<String> =
            changes.flat_map(|action| &action.targets).map(|target| target.value.clone()).collect();
        for (assessed, work) in all.iter_mut().zip(works) {
            let Some(work) = work else { continue };
            let is_ci = |path: &String| CI.iter().any(|name| paths::is_within(path, &format!("{}/{name}", work.root)));
            if self.ledger.state.alarm.is_some() || changed.iter().any(is_ci) || !self.goes_on(work) {
                continue;
            }
            let mut rules = vec![(Applies::Everywhere, Rule::Established)];
            match work.step {
                WorkStep::ReplyOnNumber(number) | WorkStep::Reword(number) => {
                    rules.push((Applies::Everywhere, Rule::Exact(vec![number.to_string()])));
                }
                WorkStep::ResolveThreads => {
                    rules.push((Applies::Argument("name".to_owned()), Rule::Pattern("*".to_owned())));
                }
                _ => {}
            }
            let terms = Terms {
                subject: Subject::of(&assessed.claim.action),
                rules,
                uses: Uses::Unlimited,
                ..Terms::default()
            };
            assessed.offer(Basis::Continued, Grant::stated(terms));
        }
    }

    /// Notes the work of an action that the user asked for. A person's yes alone starts none.
    pub fn note_work(&mut self, work: &Work, covering: &[Basis], call_id: &str) {
        let key = self.key_of(work);
        let is_granted = covering.iter().any(Basis::is_from_words);
        match &work.step {
            // A push that runs although CI has changed was approved with that change.
            WorkStep::PushTo(_) if is_granted || self.recall(&key).is_some() => {
                self.note(&key, &self.state_of_ci(work))
            }
            WorkStep::OpenPullRequestFor(_) if is_granted => {
                if self.recall(&key).is_none() {
                    self.note(&key, &self.state_of_ci(work));
                }
                let opener = self.key(REPLIES_CALLED_OFF, work, &format!("opened by {call_id}"));
                self.note(&opener, "");
                let any = self.key(REPLIES_CALLED_OFF, work, OPENED_ANY);
                self.note(&any, "");
            }
            WorkStep::ReplyOnNumber(number) if self.reviewed(work) == Some(*number) => {
                self.note(REVIEWED, &number.to_string())
            }
            // The result that showed the link is soon forgotten.
            WorkStep::ReplyOnNumber(number) | WorkStep::Reword(number) if self.has_opened(work, *number) => {
                self.note(&key, "")
            }
            _ => {}
        }
    }

    fn goes_on(&mut self, work: &Work) -> bool {
        let key = self.key_of(work);
        let noted = self.recall(&key);
        match work.step {
            WorkStep::PushTo(_) => noted.is_some_and(|state| state == self.state_of_ci(work)),
            WorkStep::ReplyOnBranch(_) => noted.is_some(),
            WorkStep::ReplyOnNumber(number) => {
                noted.is_some() || self.reviewed(work) == Some(number) || self.has_opened(work, number)
            }
            WorkStep::Reword(number) => noted.is_some() || self.has_opened(work, number),
            WorkStep::ResolveThreads => noted.is_some() || self.reviewed(work).is_some(),
            WorkStep::OpenPullRequestFor(_) => false,
        }
    }

    /// If none was named, and none has been read since, it is the one that was being talked of.
    fn reviewed(&mut self, work: &Work) -> Option<u64> {
        let named = self.recall(REVIEWED_IN).unwrap_or_default();
        if !named.is_empty() && !format!("/{}", work.repository).ends_with(&format!("/{named}")) {
            return None;
        }
        let noted = self.recall(REVIEWED)?;
        if noted.is_empty() { self.recall(LAST_READ)? } else { noted }.parse().ok()
    }

    /// Whether a call that opened a requested pull request gave back the link to this one.
    fn has_opened(&mut self, work: &Work, number: u64) -> bool {
        let links = ["pull", "-/merge_requests"]
            .map(|kind| Link::parse(&format!("https://{}/{kind}/{number}", work.repository)));
        let digests: Vec<_> = links.iter().flatten().map(|link| self.digester.link(link)).collect();
        self.ledger.results_with(Ring::Sightings, &digests).any(|result| {
            let opener = self.key(REPLIES_CALLED_OFF, work, &format!("opened by {}", result.call));
            self.recall(&opener).is_some()
        })
    }

    fn key_of(&mut self, work: &Work) -> String {
        match &work.step {
            WorkStep::PushTo(branch) | WorkStep::OpenPullRequestFor(branch) | WorkStep::ReplyOnBranch(branch) => {
                self.key(PUSHES_CALLED_OFF, work, &format!("branch {branch}"))
            }
            WorkStep::ReplyOnNumber(number) | WorkStep::Reword(number) => {
                self.key(REPLIES_CALLED_OFF, work, &format!("pull request {number}"))
            }
            WorkStep::ResolveThreads => self.key(REPLIES_CALLED_OFF, work, OPENED_ANY),
        }
    }

    fn key(&mut self, called_off: &str, work: &Work, part: &str) -> String {
        format!("work {} {} {part}", self.recall(called_off).unwrap_or_default(), work.repository)
    }

    fn state_of_ci(&self, work: &Work) -> String {
        let mut state = blake3::Hasher::new();
        let mut left: Vec<String> = CI.iter().map(|name| (*name).to_owned()).collect();
        for _ in 0..MOST_CI_FILES {
            let Some(name) = left.pop() else { break };
            let path = format!("{}/{name}", work.root);
            let mut inside = self.machine.list(&path);
            inside.sort();
            left.extend(inside.iter().map(|entry| format!("{name}/{entry}")));
            state.update(format!("{name}\0{:?}\0", what_runs(&name, &path, self.machine)).as_bytes());
        }
        state.finalize().to_hex().to_string()
    }
}

fn what_runs(name: &str, path: &str, machine: &dyn Machine) -> Option<String> {
    let text = machine.read(path)?;
    let manifest = (name == "package.json").then(|| serde_json::from_str::<serde_json::Value>(&text).ok()).flatten();
    Some(manifest.map_or(text, |manifest| format!("{:?}", manifest.get("scripts"))))
}
