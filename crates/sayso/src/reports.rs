//! Tells a server's metrics and traces what the Guard has done. A report holds nothing that anyone wrote.

use sayso_gate::{Decision, Effect};

use crate::record::decision_name;
use crate::{Door, Error, Event, Guard};

pub(crate) type Observer = Box<dyn Fn(&str, &Report) + Send + Sync>;

/// Something that has been committed to the log, or could not be.
#[derive(Clone, Copy, Debug)]
pub enum Report {
    /// A call was judged, refused unjudged, or let run on an approval.
    Decided {
        door: Door,
        /// `allow`, `ask`, `deny` or `approved`.
        decision: &'static str,
        /// `none` if the record names no effect.
        effect: &'static str,
        record: i64,
    },
    /// The scanner found something in a result.
    Found {
        door: Door,
        findings: u64,
    },
    /// The planner was asked.
    Planned {
        door: Door,
        /// `granted`, `nothing` or `failed`.
        result: &'static str,
    },
    StoreFailed,
}

impl Report {
    pub(crate) fn of(door: Door, record: i64, event: &Event) -> Option<Self> {
        let decided = |decision, effect: Option<Effect>| {
            Some(Self::Decided { door, decision, effect: effect.map_or("none", Effect::name), record })
        };
        match event {
            Event::Call { judgement, .. } => decided(decision_name(judgement.decision), Some(judgement.effect)),
            Event::Refused { .. } => decided(decision_name(Decision::Deny), None),
            Event::Approved { .. } => decided("approved", None),
            Event::Result { findings, .. } if !findings.is_empty() => {
                Some(Self::Found { door, findings: findings.len() as u64 })
            }
            Event::Planned { failure: Some(_), .. } => Some(Self::Planned { door, result: "failed" }),
            Event::Planned { grants, .. } => {
                Some(Self::Planned { door, result: if grants.is_empty() { "nothing" } else { "granted" } })
            }
            _ => None,
        }
    }
}

impl Guard {
    /// Has `observer` called with the tenant's name and each report, on the thread that did the work. It must be quick.
    /// The first observer stays, for every clone and tenant.
    pub fn report_to(&self, observer: impl Fn(&str, &Report) + Send + Sync + 'static) {
        let _ = self.shared.observer.set(Box::new(observer));
    }

    pub(crate) fn report(&self, reports: &[Report]) {
        if let Some(observer) = self.shared.observer.get() {
            reports.iter().for_each(|report| observer(self.tenant(), report));
        }
    }

    /// Observe mode stops nothing, even if sayso fails.
    pub(crate) fn go_on_unlogged(&self, error: &Error) {
        self.report_failure(error);
        crate::guard::warn(&format!("observe mode goes on without a record: {error}"));
    }

    pub(crate) fn report_failure(&self, error: &Error) {
        if matches!(error, Error::Store(_) | Error::Memory(_)) {
            self.report(&[Report::StoreFailed]);
        }
    }
}
