//! An agent's instruction files are protected, but they are prose: the user's request to edit one is enough.

use sayso_action::values::{paths, places};
use sayso_action::{Action, Effect, Kind, ToolCall};
use sayso_manifest::Manifest;

use super::assess::{Assessed, Findings};
use super::case::Case;
use crate::Protection;
use crate::grants::Basis;

impl Case<'_> {
    /// Like [`assess`](Self::assess), and offers what the user's words grant to an edit of instructions.
    pub fn assess_edit(&mut self, action: Action, manifest: &Manifest, call: &ToolCall) -> Assessed {
        let is_prose = |path: &str| path.to_lowercase().ends_with(".md");
        let only_writes_prose = action.effect == Effect::Write
            && !(action.protected || action.moves || action.targets.is_empty())
            && action.targets.iter().all(|target| target.kind == Kind::Path && is_prose(&target.value));
        let edit = only_writes_prose.then(|| action.clone());
        let mut assessed = self.assess(action, manifest, call);
        let found = &assessed.found.assessment;
        let is_guarded = found.effect == Effect::Write && found.circumstances.place == Protection::Protected;
        if let Some(mut edit) =
            edit.filter(|_| is_guarded && !found.circumstances.alarmed && !found.circumstances.unsure)
        {
            edit.targets.iter_mut().for_each(|target| target.value = paths::real(&target.value, self.machine));
            let is_readable = |path: &str| places::place(path, Effect::Read, self.machine) == Protection::Ordinary;
            if edit.targets.iter().all(|target| is_prose(&target.value) && is_readable(&target.value)) {
                self.offer_proposals(&mut assessed, &edit, manifest, call);
            }
        }
        assessed
    }
}

impl Findings {
    /// No other write that needs no grant is offered one from the user's words.
    pub fn lift_protection_if_asked(&mut self) {
        let circumstances = &mut self.assessment.circumstances;
        let is_asked = self.covering.iter().any(|basis| matches!(basis, Basis::Reader | Basis::Planner(_)));
        if is_asked
            && self.assessment.effect == Effect::Write
            && !circumstances.unsure
            && circumstances.place == Protection::Protected
        {
            circumstances.place = Protection::Ordinary;
        }
    }
}
