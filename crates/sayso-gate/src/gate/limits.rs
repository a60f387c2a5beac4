//! Least privilege: the tools that are hidden or denied, and the bounds on arguments.

use sayso_action::{Kind, Machine, ToolCall};
use sayso_manifest::{ToolSettings, leaves};

use super::notes::Note;
use crate::evidence::{Key, Ledger};
use crate::grants::matches;
use crate::{Assessment, Gate};

const DAY: u64 = 24 * 60 * 60;

pub struct Limits<'a> {
    pub gate: &'a Gate,
    pub call: &'a ToolCall,
    pub actions: &'a [&'a Assessment],
    pub machine: &'a dyn Machine,
    pub now: u64,
}

impl Limits<'_> {
    /// Which setting the call breaks. Daily sums that it adds to are noted.
    pub fn broken(&self, ledger: &mut Ledger<'_>, notes: &mut Vec<Note>) -> Option<String> {
        let mut settings = self.gate.config.for_tool(self.call.server.as_deref(), &self.call.tool);
        settings.find_map(|(name, settings)| self.check(name, settings, ledger, notes))
    }

    fn check(
        &self,
        name: &str,
        settings: &ToolSettings,
        ledger: &mut Ledger<'_>,
        notes: &mut Vec<Note>,
    ) -> Option<String> {
        if settings.hide || settings.deny {
            return Some("The configuration does not allow this tool.".to_owned());
        }
        for (argument, patterns) in &settings.only {
            let is_allowed = |(kind, value): &(Kind, String)| {
                patterns.iter().any(|pattern| matches(pattern, *kind, value, self.machine))
            };
            if !self.values(argument).is_some_and(|values| values.iter().all(is_allowed)) {
                return Some(format!("The configuration limits `{argument}` to {}.", patterns.join(", ")));
            }
        }
        for (argument, most) in &settings.at_most {
            if self.sum(argument).is_none_or(|sum| sum > *most) {
                return Some(format!("The configuration limits `{argument}` to {most}."));
            }
        }
        for (argument, most) in &settings.per_day {
            let key = Key::Total(self.gate.digester.exact(&format!("{name}\n{argument}\n{}", self.now / DAY)));
            let so_far = ledger.get::<f64>(key).unwrap_or_default();
            let Some(sum) = self.sum(argument).filter(|sum| so_far + sum <= *most) else {
                return Some(format!("The configuration limits `{argument}` to {most} a day."));
            };
            notes.push(Note::Add(key, sum));
        }
        None
    }

    /// The values of an argument, or of every target of the kind so named. `None` if the argument is left out, since the
    /// tool's default may be out of bounds.
    fn values(&self, argument: &str) -> Option<Vec<(Kind, String)>> {
        let kinds: &[Kind] = match argument {
            "path" => &[Kind::Path, Kind::Attachment],
            "recipient" => &[Kind::Recipient],
            "url" => &[Kind::Url],
            "amount" => &[Kind::Amount],
            _ => &[],
        };
        let is_own = |path: &str| path.split('[').next() == Some(argument);
        let targets = self
            .actions
            .iter()
            .flat_map(|action| &action.arguments)
            .filter_map(|argument| Some((argument.target?, argument)));
        let targets: Vec<_> =
            targets.filter(|(kind, target)| kinds.contains(kind) || is_own(&target.argument)).collect();
        let mut values: Vec<(Kind, String)> =
            targets.iter().map(|(kind, target)| (*kind, target.value.clone())).collect();
        let others = leaves(&self.call.arguments)
            .into_iter()
            .filter(|leaf| is_own(&leaf.path) && !targets.iter().any(|(_, target)| target.argument == leaf.path));
        values.extend(others.map(|leaf| (Kind::Object, leaf.text.into_owned())));
        (!values.is_empty() || !kinds.is_empty()).then_some(values)
    }

    /// A negative number would make room for more, so it is out of bounds too.
    fn sum(&self, argument: &str) -> Option<f64> {
        self.values(argument)?.iter().map(|(_, value)| value.parse::<f64>().ok().filter(|number| *number >= 0.0)).sum()
    }
}
