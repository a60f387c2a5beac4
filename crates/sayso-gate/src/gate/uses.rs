//! The actions that have been let run, from which the kernel counts uses.

use sayso_kernel::Done;

use crate::evidence::{Key, Ledger};

/// A grant that is older than all of these has no use left, since its uses can no longer be counted.
const MOST_KEPT: usize = 512;

pub fn load(ledger: &mut Ledger<'_>) -> Vec<Done> {
    (ledger.state.done > 0).then(|| ledger.get_sealed(Key::Done)).flatten().unwrap_or_default()
}

/// Whether every action from the one numbered `since` on is still known.
pub fn can_count_since(ledger: &Ledger<'_>, since: u64) -> bool {
    ledger.state.done.saturating_sub(since) <= MOST_KEPT as u64
}

pub fn record(ledger: &mut Ledger<'_>, actions: Vec<Done>) {
    let mut all = load(ledger);
    for mut done in actions {
        done.number = ledger.state.done;
        done.action.targets.retain(|target| target.kind.is_party() || target.kind.is_thing());
        ledger.state.done += 1;
        all.push(done);
    }
    all.drain(..all.len().saturating_sub(MOST_KEPT));
    ledger.put_sealed(Key::Done, &all);
}

/// Forgets what only a request that has ended could have counted.
pub fn forget_before(ledger: &mut Ledger<'_>, since: u64) {
    let mut all = load(ledger);
    if !ledger.state.has_stated && all.first().is_some_and(|oldest| oldest.number < since) {
        all.retain(|done| done.number >= since);
        ledger.put_sealed(Key::Done, &all);
    }
}
