//! Permissions that would spare the user questions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::process::ExitCode;

use sayso::{Filter, Granted, Guard, Permission};
use sayso_setup::Computer;

use crate::report::unless_reader_left;
use crate::stops::stops;
use crate::terminal::excerpt;

/// How often a call must have been approved.
const OFTEN: usize = 3;

pub fn run(guard: &Guard, granted: &[Granted]) -> miette::Result<ExitCode> {
    let standing = granted.iter().filter(|granted| granted.conversation.is_none());
    let given: Vec<Permission> =
        standing.map(|granted| &granted.permission).chain(&guard.config().allow).cloned().collect();

    let mut text = String::new();
    for (entries, records) in often_approved(guard, &given)? {
        let last = records.last().map_or("", String::as_str);
        text += &format!("Approved {} times. `sayso allow {last}` adds:\n{entries}", records.len());
    }
    let from_rules = sayso_setup::proposed_permissions(&Computer::current()?, &given);
    if !from_rules.is_empty() {
        text +=
            &format!("Your agents' own rules allow these. `sayso init` offers to add them:\n{}", lines(&from_rules));
    }
    if text.is_empty() {
        text = format!("You have approved nothing {OFTEN} times that a further permission could cover.\n");
    }
    unless_reader_left(anstream::stdout().write_all(text.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

/// The permissions that each kind of call lacks, and its records. The most frequent come first.
fn often_approved(guard: &Guard, given: &[Permission]) -> Result<Vec<(String, Vec<String>)>, sayso::Error> {
    let (mut approved, mut questions) = (BTreeMap::<String, Vec<String>>::new(), HashSet::new());
    for stop in stops(guard, &Filter::default())? {
        let always = &stop.judgement.always;
        if stop.was_approved && !always.iter().all(|it| given.contains(it)) && questions.insert(stop.question) {
            approved.entry(lines(always)).or_default().push(stop.record);
        }
    }
    let mut often: Vec<_> = approved.into_iter().filter(|(_, records)| records.len() >= OFTEN).collect();
    often.sort_by_key(|(_, records)| Reverse(records.len()));
    Ok(often)
}

fn lines(permissions: &[Permission]) -> String {
    permissions.iter().map(|permission| format!("  {}\n", excerpt(&permission.to_string(), usize::MAX))).collect()
}
