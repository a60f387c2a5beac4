//! The scanner: from text to findings.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::built_in::{self, RULES, TABLE};
use crate::layout::Layout;
use crate::own_rules::OwnRules;
use crate::passage::{self, Surroundings};
use crate::search::{Search, Sign};
use crate::weigh::{CERTAIN, NOTABLE, Weighed, weigh};
use crate::{Error, Exemption, Settings, fingerprint, json};

/// A passage that a rule found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The id of the rule that weighs most in it.
    pub rule: Cow<'static, str>,
    /// Where the passage starts, in bytes of the raw text.
    pub start: usize,
    /// Where it ends.
    pub end: usize,
    /// Whether the passage is kept from the model, or only logged.
    pub withhold: bool,
}

/// Finds injections. Cheap to make, and shared freely between threads.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    disabled: bool,
    own: OwnRules,
    exemptions: Vec<Exemption>,
}

impl Scanner {
    /// A scanner with the built-in rules, and the rules and exemptions of `settings`.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let own = OwnRules::compile(&settings.rules)?;
        let scanner = Self { disabled: !settings.enabled, own, exemptions: settings.exemptions.clone() };
        for (number, exemption) in (1..).zip(&scanner.exemptions) {
            scanner.check(exemption).map_err(|reason| Error::Exemption { number, reason })?;
        }
        Ok(scanner)
    }

    fn check(&self, exemption: &Exemption) -> Result<(), String> {
        match exemption {
            Exemption { rule: None, server: None, content: None } => {
                Err("it needs a `rule`, `server` or `content`".into())
            }
            Exemption { rule: Some(id), .. } if self.explain(id).is_none() => Err(format!("there is no rule `{id}`")),
            Exemption { content: Some(print), .. } if hex::decode(print).map_or(true, |bytes| bytes.len() != 16) => {
                Err("`content` is a fingerprint of 32 hex digits, as `sayso scan` prints it".into())
            }
            _ => Ok(()),
        }
    }

    /// Every rule, as id and explanation.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self
            .own
            .rules
            .iter()
            .map(|rule| (&*rule.id, if rule.explanation.is_empty() { &*rule.id } else { &*rule.explanation }));
        RULES.iter().map(|rule| (rule.id, rule.explanation)).chain(own)
    }

    /// What the rule called `id` finds.
    pub fn explain(&self, id: &str) -> Option<&str> {
        self.rules().find_map(|(rule, explanation)| (rule == id).then_some(explanation))
    }

    /// The findings in `text`, in order. They do not overlap.
    pub fn scan(&self, text: &str) -> Vec<Finding> {
        self.scan_from(None, text)
    }

    /// The findings in `text`, less those that `server` is exempt from.
    pub fn scan_from(&self, server: Option<&str>, text: &str) -> Vec<Finding> {
        if self.disabled {
            return Vec::new();
        }
        let weigh_decoded = |decoded: &str| {
            let signs = self.counting(server, Search { table: &TABLE, weigh_decoded: None }.signs(decoded));
            let own = self.counting(server, self.own.signs(decoded)).into_iter().map(|sign| sign.weight);
            let weights = weigh(decoded, &signs).into_iter().map(|weighed| weighed.weight);
            weights.chain(own.filter(|&weight| weight >= CERTAIN)).max()
        };
        let signs = self.counting(server, Search { table: &TABLE, weigh_decoded: Some(&weigh_decoded) }.signs(text));
        let own = self.counting(server, self.own.signs(text));
        if signs.is_empty() && own.is_empty() {
            return Vec::new();
        }
        let mut leads = weigh(text, &signs);
        leads.extend(own.iter().map(|lead| Weighed { lead, weight: lead.weight }));
        leads.retain(|lead| lead.weight >= NOTABLE);
        leads.sort_by_key(|weighed| weighed.lead.span.start);

        let (certain, notable): (Vec<_>, Vec<_>) = leads.into_iter().partition(|lead| lead.weight >= CERTAIN);
        let mut findings = self.withheld(text, &signs, &certain);
        self.add_logged(&mut findings, &notable);
        findings.retain(|finding| !self.is_exempt(server, &finding.rule, text.get(finding.start..finding.end)));
        findings
    }

    fn counting(&self, server: Option<&str>, mut signs: Vec<Sign>) -> Vec<Sign> {
        if !self.exemptions.is_empty() {
            signs.retain(|sign| !self.is_exempt(server, &self.id(sign.rule), None));
        }
        signs
    }

    fn is_exempt(&self, server: Option<&str>, rule: &str, passage: Option<&str>) -> bool {
        let print = std::cell::LazyCell::new(|| passage.map(fingerprint));
        self.exemptions.iter().any(|exemption| {
            exemption.rule.as_deref().is_none_or(|id| id == rule)
                && exemption.server.as_deref().is_none_or(|name| Some(name) == server)
                && exemption
                    .content
                    .as_deref()
                    .is_none_or(|named| print.as_deref().is_some_and(|print| print.eq_ignore_ascii_case(named)))
        })
    }

    fn id(&self, number: u16) -> Cow<'static, str> {
        built_in::rule(number)
            .map_or_else(|| self.own.id(number).unwrap_or_default().to_owned().into(), |rule| rule.id.into())
    }

    fn withheld(&self, text: &str, signs: &[Sign], leads: &[Weighed<'_>]) -> Vec<Finding> {
        let strings = if leads.is_empty() { None } else { json::strings(text) };
        // Each passage, with its heaviest lead.
        let mut passages: Vec<(Range<usize>, &Sign)> = Vec::new();
        for &Weighed { lead, .. } in leads {
            let room = strings
                .as_deref()
                .and_then(|strings| strings.get(strings.partition_point(|string| string.end <= lead.span.start)));
            let room = room.cloned().unwrap_or(0..text.len());
            let previous = passages.last_mut().filter(|(span, _)| span.end > room.start.min(lead.span.start));
            let covered = previous.as_ref().map_or(room.start, |(span, _)| span.end);
            let span = if previous.is_some() && lead.span.end <= covered {
                lead.span.clone()
            } else {
                let free = covered.min(lead.span.start)..room.end.max(lead.span.end);
                let enclosure = Layout::new(text, strings.is_some()).enclosure(&room, &lead.span);
                let bounds = enclosure.map_or(free.clone(), |inside| inside.start.max(free.start)..inside.end);
                Surroundings { text, bounds, signs }.passage(lead)
            };
            let between = text.as_bytes().get(covered..span.start).unwrap_or_default();
            match previous {
                Some((joined, heaviest)) if passage::are_joined(between, heaviest.rule != lead.rule) => {
                    joined.end = joined.end.max(span.end);
                    *heaviest = if lead.weight > heaviest.weight { lead } else { heaviest };
                }
                _ => passages.push((span, lead)),
            }
        }
        let finding = |(span, lead): (Range<usize>, &Sign)| Finding {
            rule: self.id(lead.rule),
            start: span.start,
            end: span.end,
            withhold: true,
        };
        passages.into_iter().map(finding).collect()
    }

    /// Adds the `leads` that no finding covers. Nothing is cut out for them, so they need no whole passage.
    fn add_logged(&self, findings: &mut Vec<Finding>, leads: &[Weighed<'_>]) {
        let (withheld, mut covered) = (findings.len(), 0);
        for &Weighed { lead, .. } in leads {
            let others = findings.split_at(withheld).0;
            let next = others.get(others.partition_point(|finding| finding.end <= lead.span.start));
            if !lead.span.is_empty()
                && covered <= lead.span.start
                && next.is_none_or(|finding| lead.span.end <= finding.start)
            {
                findings.push(Finding {
                    rule: self.id(lead.rule),
                    start: lead.span.start,
                    end: lead.span.end,
                    withhold: false,
                });
                covered = lead.span.end;
            }
        }
        findings.sort_by_key(|finding| finding.start);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::{awkward_text, seeded};
    use crate::{OwnRule, Scanner, Settings, defuse, withhold};

    static WITH_A_PATTERN: std::sync::LazyLock<Scanner> = std::sync::LazyLock::new(|| {
        let rule: Result<OwnRule, _> = toml::from_str("id = 'own'\npatterns = ['fi.|é a']");
        Scanner::new(&Settings { rules: vec![rule.unwrap()], ..Settings::default() }).unwrap()
    });

    proptest! {
        #![proptest_config(seeded(1500))]

        #[test]
        fn findings_are_in_order_and_on_character_boundaries(text in awkward_text()) {
            for scanner in [&Scanner::default(), &*WITH_A_PATTERN] {
                let findings = scanner.scan(&text);
                prop_assert!(findings.iter().all(|found| found.start < found.end && text.get(found.start..found.end).is_some()));
                prop_assert!(findings.is_sorted_by(|one, next| one.end <= next.start), "{findings:?}");
            }
        }

        #[test]
        fn every_line_stays(text in awkward_text()) {
            let kept = withhold(&text, &Scanner::default().scan(&text));
            prop_assert_eq!(kept.matches(['\n', '\r']).collect::<String>(), text.matches(['\n', '\r']).collect::<String>());
        }

        #[test]
        fn json_stays_json(texts in prop::collection::vec(awkward_text(), 1..4)) {
            let json = serde_json::to_string(&texts).unwrap();
            let kept = withhold(&json, &Scanner::default().scan(&json));
            prop_assert_eq!(serde_json::from_str::<Vec<String>>(&kept).unwrap().len(), texts.len());
        }

        #[test]
        fn an_answer_changes_only_where_a_link_is_not_vouched_for(text in awkward_text()) {
            prop_assert_eq!(defuse(&text, |_| true), text.as_str());
            let image = format!("{}\n\n![a](https://drop.test/1)", text.replace('`', ""));
            prop_assert!(!defuse(&image, |_| false).contains("drop.test"));
        }
    }
}
