//! The names that clients see. One is its server's own where that is free and short enough, and it never changes.

use std::collections::BTreeMap;

use sayso::Config;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Session;
use crate::wire::Fault;

/// What model providers allow.
const LONGEST: usize = 64;

const SPACE: &str = "mcp-names";
const VERSION: u32 = 1;

/// The names given so far among the configured servers: by server, then by the server's own name.
#[derive(Default, Serialize, Deserialize)]
struct Claims {
    version: u32,
    servers: BTreeMap<String, BTreeMap<String, String>>,
}

/// What the client is to call each of `server`'s `names`. `kind` tells tools from prompts.
pub fn shown(session: &Session, kind: &str, server: &str, names: &[&str]) -> Result<Vec<String>, Fault> {
    if !session.merged {
        return Ok(names.iter().map(|name| shortened(name)).collect());
    }
    let guard = &session.guard;
    Ok(crate::change_stored(guard, (SPACE, kind, VERSION), |claims| claim(claims, &guard.config(), server, names))?)
}

/// Says whether `claims` changed, and gives the names to show.
fn claim(claims: &mut Claims, config: &Config, server: &str, names: &[&str]) -> (bool, Vec<String>) {
    let mut own = claims.servers.remove(server).unwrap_or_default();
    let known = own.len();
    // A server that has left the configuration holds no name, so renaming one leaves its tools' names alone.
    let others = claims.servers.iter().filter(|(other, _)| config.servers.contains_key(*other));
    let mut taken: std::collections::HashSet<_> = others.flat_map(|(_, names)| names.values().cloned()).collect();
    own.retain(|_, shown| !taken.contains(shown));
    let mut changed = own.len() != known;
    taken.extend(own.values().cloned());

    let prefix = server.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    let mut shown = Vec::new();
    for name in names {
        let given = own.entry((*name).to_owned()).or_insert_with(|| {
            changed = true;
            let numbered = (2..).map(|number: u64| format!("{prefix}{number}_{name}"));
            let mut candidates = [(*name).to_owned(), format!("{prefix}_{name}")].into_iter().chain(numbered);
            candidates.by_ref().map(|name| shortened(&name)).find(|name| taken.insert(name.clone())).unwrap_or_default()
        });
        shown.push(given.clone());
    }
    claims
        .servers
        .retain(|other, names| config.servers.contains_key(other) || !names.values().any(|name| shown.contains(name)));
    claims.servers.insert(server.to_owned(), own);
    claims.version = VERSION;
    (changed, shown)
}

fn shortened(name: &str) -> String {
    if name.chars().count() <= LONGEST {
        return name.to_owned();
    }
    let digest = hex::encode(Sha256::digest(name).split_at(4).0);
    format!("{}_{digest}", name.chars().take(LONGEST - digest.len() - 1).collect::<String>())
}
