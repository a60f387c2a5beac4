//! Compilers and Java's build tools, which would load or run any program that they are told to.

use sayso_action::{Effect, Presence};

use crate::invoke::Call;
use crate::text::{base_name, shown};
use crate::{Reader, harmless};

pub fn compiler(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    // `@FILE` holds more options, and `-Wl,…` passes them to another program.
    let passes_on = |word: &&String| word.starts_with('@') || (word.starts_with("-W") && word.contains(','));
    let is_plain = |word: &&String| {
        word.split(',').skip(1).all(|it| !it.starts_with(['-', '@']) || harmless::has("[linker options]", it))
    };
    for word in call.words.iter().filter(passes_on).filter(|word| word.starts_with('@') || !is_plain(word)) {
        reader.doubt(&format!("It has an option that sayso does not know: {} {}", call.name, shown(word)));
    }
    for word in call.arguments.values("-o") {
        let path = reader.path(word, &call.scope);
        let is_product =
            base_name(&path).rsplit_once('.').is_none_or(|(_, ending)| harmless::has("[compiled]", ending));
        let is_work = reader.machine.presence(&path) == Presence::Present && !reader.machine.is_folder(&path);
        if is_work && !is_product && reader.can_lose(&path, true) {
            reader.report_files(Effect::Write, &path, |action| action.overwrites = true);
        }
    }
}

/// A goal with a colon names any plug-in that can be downloaded, and sbt takes code among its commands.
pub fn goals(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    for goal in call.operands_from(0).iter().filter(|_| call.action.is_none()) {
        let is_known = match call.name {
            "sbt" => goal
                .split(';')
                .filter_map(|it| it.split_whitespace().next())
                .all(|it| harmless::has("[sbt commands]", it)),
            _ => !goal.contains(':') || harmless::has("[maven goals]", goal),
        };
        if !is_known {
            reader.doubt(&format!("It has a goal that sayso does not know: {} {}", call.name, shown(goal)));
        }
    }
}
