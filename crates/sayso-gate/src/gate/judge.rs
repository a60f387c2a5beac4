//! The path of one call: turn it into actions, gather the grants for each, put them to the kernel, hear objections.

use std::sync::Arc;

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Target, ToolCall, Work};
use sayso_kernel::{Evidence, Words};
use sayso_manifest::{Manifest, Step, is_hosts, translate};

use super::assess::Assessed;
use super::case::{Case, is_file};
use super::decide::Deciding;
use super::facts::bind_to_records;
use super::limits::Limits;
use super::notes::{Note, Notes};
use super::uses;
use crate::{Gate, Judgement, MemoryError, Permission, Scene};

impl Gate {
    /// Judges a call, and changes nothing. `granted` are the permissions given in answer to questions.
    pub fn judge(
        &self,
        scene: &mut Scene<'_>,
        call: &ToolCall,
        granted: &[Permission],
    ) -> Result<Judgement, MemoryError> {
        let mut case = Case::open(self, scene);
        case.begin_once();
        let manifest = self.manifest_of(call, &mut case.ledger, granted);
        case.verb.clone_from(&manifest.verb);
        let mut all = Vec::new();
        let (actions, works) = case.actions(&manifest, call);
        let crossings = case.crossings(&actions, &manifest, call);
        for (action, crossing) in actions.into_iter().zip(crossings) {
            let mut assessed = case.assess_edit(action, &manifest, call);
            assessed.found.assessment.circumstances.widens_audience = crossing.is_some();
            assessed.found.assessment.leaks.extend(crossing);
            all.push(assessed);
        }
        case.offer_continued_work(&mut all, &works);
        case.conclude(call, granted, &manifest, all, &works)
    }

    /// Decides a logged call again under this gate's settings, on the evidence in `logged`. Where the settings change what
    /// the tool is, that evidence no longer fits, and the call is judged on what `scene` has heard.
    pub fn replay(
        &self,
        scene: &mut Scene<'_>,
        call: &ToolCall,
        logged: &Judgement,
        granted: &[Permission],
    ) -> Result<Judgement, MemoryError> {
        let manifest = self.with_ledger(scene, |ledger| self.manifest_of(call, ledger, granted))?;
        if manifest.fingerprint != logged.profile {
            return self.judge(scene, call, granted);
        }
        let all = logged.actions.iter().map(|action| Assessed::from_log(action, call)).collect();
        Case::open(self, scene).conclude(call, granted, &manifest, all, &[])
    }
}

impl Case<'_> {
    /// The call's actions, and in the same order the work that each of a command's is part of.
    fn actions(&mut self, manifest: &Manifest, call: &ToolCall) -> (Vec<Action>, Vec<Option<Work>>) {
        let (mut actions, mut works) = (Vec::new(), Vec::new());
        for step in translate(manifest, &call.arguments, self.ledger.state.page.as_deref()) {
            // A command or a query can print anything that the model likes.
            self.expected.echo |= !matches!(step, Step::Action(_));
            match step {
                Step::Sql(action) => actions.push(action),
                Step::Shell(command, folder) => {
                    actions.push(Action::new(Effect::Execute, &[]));
                    works.resize(actions.len(), None);
                    for mut action in self.shell_actions(&command, folder.as_deref()) {
                        works.push(Work::detach(&mut action).filter(|_| action.doubt.is_none()));
                        actions.push(action);
                    }
                }
                Step::Patch(patch) => {
                    actions.push(Action::new(Effect::Execute, &[]));
                    actions.extend(self.patch_actions(&patch));
                }
                Step::Action(action) => actions.push(self.place_in_world(action, manifest, call)),
            }
        }
        (actions, works)
    }

    /// Adds to a tool's action what its manifest cannot know.
    fn place_in_world(&mut self, mut action: Action, manifest: &Manifest, call: &ToolCall) -> Action {
        if self.machine.cwd().is_some() && call.server.is_none() && is_hosts(&call.tool) {
            self.align_with_shell(&mut action);
        }
        for target in action.targets.iter().filter(|target| action.effect == Effect::Write && is_file(target)) {
            let text: Vec<&str> = action.content.iter().map(|content| content.text.as_str()).collect();
            self.written(&paths::real(&target.value, self.machine), &text.join("\n"));
        }
        let is_relative = |it: &Target| is_file(it) && !paths::is_absolute(&it.value) && !it.value.starts_with('~');
        self.folder_is_guess |= call.server.is_some() && action.targets.iter().any(is_relative);
        if self.outsider {
            bind_to_records(&mut action);
        } else if manifest.may_deliver && action.effect == Effect::Read {
            self.weigh_addressees(&mut action);
        }
        action
    }

    fn conclude(
        mut self,
        call: &ToolCall,
        granted: &[Permission],
        manifest: &Manifest,
        mut all: Vec<Assessed>,
        works: &[Option<Work>],
    ) -> Result<Judgement, MemoryError> {
        let gate = self.gate;
        let mut words: Arc<Words> = Arc::default();
        let mut done = Vec::new();
        for assessed in &mut all {
            assessed.offer_permissions(&gate.config.allow, granted, call, self.machine);
        }
        let counts_uses = self.ledger.state.turn > 0 || self.ledger.state.has_stated;
        if counts_uses && all.iter().any(Assessed::may_spend_a_use) {
            (words, done) = (self.words(), uses::load(&mut self.ledger));
        }
        let listings = std::mem::take(&mut self.listings);
        let evidence = Evidence { words: &words, listings: &listings, done: &done };

        let (claims, mut all): (Vec<_>, Vec<_>) = all.into_iter().map(|it| (it.claim, it.found)).unzip();
        let outcome = sayso_kernel::check(&claims, evidence);
        for (found, fits) in all.iter_mut().zip(&outcome.fits) {
            self.take_proofs(found, fits, &listings);
            found.lift_protection_if_asked();
        }
        for (found, work) in all.iter().zip(works) {
            if let Some(work) = work {
                self.note_work(work, &found.covering, &call.id);
            }
        }
        if counts_uses && !outcome.spends.is_empty() {
            self.notes.push(Note::Did(self.ledger.seal(&outcome.spends)));
        }
        let assessments: Vec<_> = all.iter().map(|found| &found.assessment).collect();
        self.expect_result(manifest, call, &assessments);
        let limits = Limits { gate, call, actions: &assessments, machine: self.machine, now: self.now };
        let broken_limit = limits.broken(&mut self.ledger, &mut self.notes);
        let is_unclassified = outcome.clearance.is_none() && all.iter().any(|it| it.is_of_unknown_tool());
        let pin = is_unclassified.then(|| gate.pin_of(call, &mut self.ledger));
        self.ledger.finish()?;

        let deciding = Deciding { gate, call, machine: self.machine, broken_limit, pin };
        Ok(deciding.decide(claims, all, outcome.clearance, evidence, manifest.fingerprint, Notes::pack(&self.notes)))
    }
}
