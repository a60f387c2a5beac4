//! The path of one call: translate it, assess each action, apply the limits, ask the policy.

use std::sync::Arc;

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Kind, Source, Target, ToolCall, name_words};
use sayso_manifest::{Profile, Records, Step, VOCABULARY, is_hosts, leaves, translate};

use super::case::{Case, is_file};
use super::context::bind_to_records;
use super::limits::Limits;
use super::notes::{Note, Notes};
use super::rule::Bench;
use crate::evidence::{Key, Ledger};
use crate::{Assessment, Gate, Judgement, MemoryError, Permission, Scene};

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
        let profile = self.profile_of(call, &mut case.ledger);
        case.tool_words =
            [call.server.as_deref().unwrap_or_default(), &call.tool].into_iter().flat_map(name_words).collect();
        let actions = case.actions(&profile, call);
        let actions: Vec<Assessment> = actions.into_iter().map(|action| case.assess(action, profile.outside)).collect();
        case.expect_result(&profile, call, &actions);

        case.conclude(self, call, granted, &profile, actions)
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
        let mut ledger = Ledger::open(scene.memory);
        let profile = self.profile_of(call, &mut ledger);
        ledger.finish()?;
        if profile.fingerprint != logged.profile {
            return self.judge(scene, call, granted);
        }
        let mut actions = logged.actions.clone();
        let arguments = actions.iter_mut().flat_map(|action| &mut action.arguments);
        arguments
            .filter(|argument| argument.source == Source::Permission)
            .for_each(|argument| argument.source = Source::Model);
        Case::open(self, scene).conclude(self, call, granted, &profile, actions)
    }

    fn profile_of(&self, call: &ToolCall, ledger: &mut Ledger<'_>) -> Arc<Profile> {
        let server = call.server.as_deref();
        self.profile(server, &call.tool, ledger.get(self.tool_key(server, &call.tool)).unwrap_or_default())
    }
}

impl Case<'_> {
    pub fn begin_once(&mut self) {
        if !self.ledger.state.begun {
            self.begin();
            self.notes.push(Note::Begun);
        }
    }

    /// Applies the limits, the permissions and the policy to the assessed actions.
    fn conclude(
        self,
        gate: &Gate,
        call: &ToolCall,
        granted: &[Permission],
        profile: &Profile,
        actions: Vec<Assessment>,
    ) -> Result<Judgement, MemoryError> {
        let Self { mut ledger, mut notes, machine, now, .. } = self;
        let broken_limit = Limits { gate, call, actions: &actions, machine, now }.broken(&mut ledger, &mut notes);
        ledger.finish()?;
        let bench = Bench { gate, call, granted, machine, profile: profile.fingerprint, broken_limit };
        Ok(bench.decide(actions, Notes::pack(&notes)))
    }

    fn actions(&mut self, profile: &Profile, call: &ToolCall) -> Vec<Action> {
        let mut actions = Vec::new();
        for step in translate(profile, &call.arguments, self.ledger.state.page.as_deref()) {
            // A command or a query can print anything that the model likes.
            self.expected.echo |= !matches!(step, Step::Action(_));
            match step {
                Step::Sql(action) => actions.push(action),
                Step::Shell(command, folder) => {
                    actions.push(Action::new(Effect::Execute, &[]));
                    actions.extend(self.shell_actions(&command, folder.as_deref()));
                }
                Step::Patch(patch) => {
                    actions.push(Action::new(Effect::Execute, &[]));
                    actions.extend(self.patch_actions(&patch));
                }
                Step::Action(mut action) => {
                    if self.machine.cwd().is_some() && call.server.is_none() && is_hosts(&call.tool) {
                        self.align_with_shell(&mut action);
                    }
                    for target in
                        action.targets.iter().filter(|target| action.effect == Effect::Write && is_file(target))
                    {
                        let text: Vec<&str> = action.content.iter().map(|content| content.text.as_str()).collect();
                        self.written(&paths::real(&target.value, self.machine), &text.join("\n"));
                    }
                    let is_relative = |target: &Target| {
                        is_file(target) && !paths::is_absolute(&target.value) && !target.value.starts_with('~')
                    };
                    self.folder_is_guess |= call.server.is_some() && action.targets.iter().any(is_relative);
                    if self.outsider {
                        bind_to_records(&mut action);
                    } else if profile.may_deliver && action.effect == Effect::Read {
                        self.weigh_addressees(&mut action);
                    }
                    actions.push(action);
                }
            }
        }
        actions
    }

    fn expect_result(&mut self, profile: &Profile, call: &ToolCall, actions: &[Assessment]) {
        let expected = &mut self.expected;
        expected.tool.clone_from(&call.tool);
        expected.nouns.clone_from(&profile.nouns);
        expected.page_after.clone_from(&profile.page_after);
        // A tool that repeats its arguments lets the model write the result.
        let is_structured = |text: &str| text.contains(['\n', '{', '<']) || text.contains(": ");
        let is_plain_read = || {
            actions.iter().all(|action| action.effect == Effect::Read)
                && !leaves(&call.arguments).iter().any(|leaf| is_structured(&leaf.text))
        };
        expected.records =
            Some(profile.records).filter(|records| *records != Records::None && !expected.echo && is_plain_read());
        let reaches_site =
            actions.iter().flat_map(|action| &action.arguments).any(|argument| argument.target == Some(Kind::Url));
        let only_reads = actions.iter().all(|action| action.effect == Effect::Read);
        expected.echo |= !(reaches_site || only_reads) || VOCABULARY.kinds.transforms.has(&profile.verb);
        expected.complete = actions.iter().all(|action| action.arguments.is_empty());
        let mut arguments =
            actions.iter().filter(|action| action.effect == Effect::Fetch).flat_map(|action| &action.arguments);
        if let Some(url) =
            arguments.find(|argument| argument.target == Some(Kind::Url)).filter(|_| profile.page_after.is_some())
        {
            self.notes.push(Note::Opened(url.value.clone()));
        }
        self.notes.push(Note::put(Key::Call(self.digester.exact(&call.id)), &self.expected));
    }
}
