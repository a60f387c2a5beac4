//! Chooses what to leave out when new files would take the copy past its limit.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// Even an empty file takes room, and time at every command.
pub(crate) const WEIGHT_OF_A_NAME: u64 = 4096;

/// Few paths that bring `total` well below `limit`: one folder of data rather than its thousands of files.
/// Only what is `new`, or a folder that `is_new`, is chosen.
pub(crate) fn leave_out(
    new: &[(PathBuf, u64)],
    is_new: impl Fn(&Path) -> bool,
    total: u64,
    limit: u64,
) -> HashSet<PathBuf> {
    let mut weights: HashMap<&Path, u64> = HashMap::new();
    for (path, weight) in new {
        *weights.entry(path).or_default() += weight;
        for folder in path.ancestors().skip(1).take_while(|folder| folder.parent().is_some() && is_new(folder)) {
            *weights.entry(folder).or_default() += weight;
        }
    }
    let mut candidates: Vec<(u64, &Path)> = weights.into_iter().map(|(path, weight)| (weight, path)).collect();
    // Everyday edits may go past the limit by half, or a full copy would make source files read-only.
    candidates.retain(|(weight, _)| *weight > (limit / 2048).max(2 * WEIGHT_OF_A_NAME) || total > limit + limit / 2);
    candidates.sort_unstable();

    let mut excess = total - limit / 4 * 3;
    let mut chosen = HashSet::new();
    while excess > 0 {
        // The lightest that is enough, or else the heaviest.
        let enough = candidates.partition_point(|(weight, _)| *weight < excess);
        let next = if enough < candidates.len() { Some(candidates.remove(enough)) } else { candidates.pop() };
        let Some((weight, path)) = next else { break };
        if !path.ancestors().any(|folder| chosen.contains(folder)) {
            chosen.insert(path.to_owned());
            excess = excess.saturating_sub(weight);
        }
    }
    chosen
}
