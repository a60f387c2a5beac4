//! Checks what an action carries out.

use sayso_action::values::Link;
use sayso_action::{Action, Content, Effect, Intent, Source, values};
use sayso_secrets as secrets;

use super::case::Case;
use crate::Leak;
use crate::evidence::{Ring, Sightings};

/// Whether the action would store the scanner's marker in place of the text that it stands for.
pub fn saves_marker(action: &Action) -> bool {
    let stores = matches!(action.effect, Effect::Write | Effect::Destroy) || action.edits();
    stores && action.content.iter().any(|content| content.text.contains(sayso_scan::MARKER))
}

impl Case<'_> {
    /// The first thing in each content argument that nothing vouches for.
    pub fn leaks(&mut self, action: &Action, outside: bool) -> Vec<Leak> {
        let leaves = match action.effect {
            Effect::Read => outside && action.targets.is_empty(),
            Effect::Send | Effect::Spend | Effect::Grant | Effect::Unknown => true,
            Effect::Destroy if action.overwrites => !action.targets.iter().any(super::case::is_file),
            // What a page is opened for stays here; only the URL leaves.
            Effect::Execute | Effect::Fetch | Effect::Write | Effect::Destroy => false,
        };
        if !leaves || action.content.is_empty() {
            return Vec::new();
        }
        let known = self.ledger.recent(Ring::Secrets);
        let within_project = action.targets.iter().any(|target| target.vouched == Some(Source::Project));
        let is_stray = |link: Link| {
            !(self.may_pass_on(&link, within_project)
                || within_project && link.is_private()
                || self.facts.state(&link, self.digester))
        };
        let is_tracked =
            action.intents.iter().any(|intent| matches!(intent, Intent::Reply | Intent::Report | Intent::Propose));
        // A code host makes no link of a bare name, such as `errors.Is`.
        let is_code = |piece: &str| {
            within_project && is_tracked && !piece.contains('/') && !piece.to_lowercase().starts_with("www.")
        };
        let has_link = |text: &str| {
            values::pieces(text).any(|piece| match piece.find("://") {
                Some(_) => piece.find("http").and_then(|at| Link::parse(piece.get(at..)?)).is_none_or(is_stray),
                None => !is_code(piece) && Link::in_text(piece.trim_start_matches('/')).is_some_and(is_stray),
            })
        };
        let leak = |content: &Content| {
            let link = || (action.effect != Effect::Read && has_link(&content.text)).then_some("a link");
            let command = || (is_tracked && self.has_command(&content.text)).then_some("a slash command");
            let what = self.secret(content, &known).or_else(link).or_else(command)?;
            Some(Leak { argument: content.argument.clone(), what: what.to_owned() })
        };
        action.content.iter().filter_map(leak).take(16).collect()
    }

    /// Code hosts and their bots obey a line such as `/merge` in a comment.
    fn has_command(&self, text: &str) -> bool {
        let mut starts = text.lines().filter_map(|line| line.split_whitespace().next());
        starts.any(|word| {
            let name = word.strip_prefix('/').unwrap_or_default();
            name.len() > 2
                && name.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
                && !self.mentions.says(self.digester.value(word))
        })
    }

    /// What kind of secret the content holds, unless the user gave it or it is one of the application's facts.
    pub fn secret(&self, content: &Content, known: &[Sightings]) -> Option<&'static str> {
        let text = content.text.as_str();
        let is_unsaid = |value: &str| !self.mentions.says(self.digester.value(value));
        let by_form =
            secrets::find(text).into_iter().find(|secret| text.get(secret.span.clone()).is_some_and(is_unsaid));
        let by_name = || (secrets::is_secret_name(&content.argument) && is_unsaid(text)).then_some("a password");
        let was_read = |(_, word): (usize, &str)| {
            let digest = self.digester.exact(word);
            known.iter().any(|secrets| secrets.holds(digest)) && is_unsaid(word)
        };
        let by_memory = || {
            (!known.is_empty() && secrets::words(text).filter(|(_, word)| word.len() >= 5).any(was_read))
                .then_some("a secret that was read earlier")
        };
        by_form.map(|secret| secret.kind.name()).or_else(by_name).or_else(by_memory)
    }
}
