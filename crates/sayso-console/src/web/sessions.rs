//! Who is signed in. The store holds each session under a keyed digest of its secrets, so reading it signs nobody in.
//!
//! A request needs two secrets. Browsers send a cookie to every port of a host, such as an agent's development server,
//! but keep it from scripts and encrypt it on disk. The token stays with one port, and as a header that no other site
//! can set it is the CSRF check too, but it lies in the browser's profile as plain text.

use std::collections::BTreeMap;
use std::time::Duration;

use sayso::config::StaffRule;
use sayso::{Config, Timestamp};
use sayso_oauth::Person;
use serde::{Deserialize, Serialize};

use super::Console;
use crate::Error;

pub const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

const SESSIONS: &str = "console-sessions-1";

/// A session from a link can change nothing for this long. If a program took the link on its way to the browser, the
/// browser arrives meanwhile, and a link that is used twice ends the session it began.
const PROBATION: Duration = Duration::from_millis(1500);

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    #[serde(skip)]
    pub key: String,
    pub person: String,
    proof: Proof,
    began: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
enum Proof {
    Link {
        digest: String,
        tenant: String,
    },
    /// `rules` are the claims and tenant of each rule that matched.
    Provider {
        issuer: String,
        subject: String,
        rules: Vec<(BTreeMap<String, String>, String)>,
    },
}

/// What the browser is given, once.
pub struct Secrets {
    pub cookie: String,
    pub token: String,
}

impl Session {
    pub fn from_link(person: String, digest: String, tenant: String) -> Self {
        Self { key: String::new(), person, proof: Proof::Link { digest, tenant }, began: Timestamp::now() }
    }

    pub fn of_staff(issuer: String, Person { name, subject, rules }: Person) -> Self {
        let rules = rules.into_iter().map(|rule| (rule.claims, rule.tenant.as_str().to_owned())).collect();
        let proof = Proof::Provider { issuer, subject, rules };
        Self { key: String::new(), person: name, proof, began: Timestamp::now() }
    }

    /// How the log names the person. Whoever makes a link chooses its name, and cannot choose the ending.
    pub fn approver(&self) -> String {
        match &self.proof {
            Proof::Link { .. } => format!("{} (console)", self.person),
            Proof::Provider { subject, .. } => format!("{} (signed in as {subject})", self.person),
        }
    }

    /// The tenants that the person may see now. A rule that has left the settings grants nothing.
    pub fn tenants(&self, config: &Config) -> Vec<String> {
        let (issuer, matched) = match &self.proof {
            Proof::Link { tenant, .. } => return vec![tenant.clone()],
            Proof::Provider { issuer, rules, .. } => (issuer, rules),
        };
        let holds = |rule: &&StaffRule| {
            matched.iter().any(|(claims, tenant)| *claims == rule.claims && tenant == rule.tenant.as_str())
        };
        let rules = config.staff.iter().filter(|staff| staff.issuer == *issuer).flat_map(|staff| &staff.rules);
        let mut tenants: Vec<_> = rules.filter(holds).map(|rule| rule.tenant.as_str().to_owned()).collect();
        tenants.sort();
        tenants.dedup();
        tenants
    }

    pub fn came_from(&self, link: &str) -> bool {
        matches!(&self.proof, Proof::Link { digest, .. } if digest == link)
    }

    pub fn probation_left(&self) -> Duration {
        match self.proof {
            Proof::Link { .. } => PROBATION.saturating_sub(self.age()),
            Proof::Provider { .. } => Duration::ZERO,
        }
    }

    /// One that began under a clock that was far ahead would otherwise never end.
    fn is_over(&self) -> bool {
        Timestamp::now().duration_since(self.began).unsigned_abs() >= LIFETIME
    }

    fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.began).try_into().unwrap_or_default()
    }
}

impl Console {
    pub(super) fn begin_session(&self, session: &Session) -> Result<Secrets, Error> {
        let secrets = Secrets { cookie: random_token()?, token: random_token()? };
        let kept = serde_json::to_vec(session).map_err(sayso::Error::from)?;
        self.guard.swap_kept(SESSIONS, &self.session_key(&secrets), Some(&kept), Some(LIFETIME))?;
        Ok(secrets)
    }

    /// The session under `key`, unless it has ended.
    pub(super) fn session(&self, key: &str) -> Result<Option<Session>, Error> {
        let kept = self.guard.kept(SESSIONS, key)?.and_then(|kept| serde_json::from_slice::<Session>(&kept).ok());
        Ok(kept.filter(|session| !session.is_over()).map(|session| Session { key: key.to_owned(), ..session }))
    }

    pub(super) fn end_session(&self, key: &str) -> Result<(), Error> {
        Ok(self.guard.keep(SESSIONS, key, None)?)
    }

    pub(super) fn session_key(&self, Secrets { cookie, token }: &Secrets) -> String {
        self.address.digest(&self.guard, "console session", &format!("{} {cookie}{token}", cookie.len()))
    }
}

pub fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_lasts_its_lifetime_whichever_way_the_clock_was_wrong() {
        let (now, fresh) = (Timestamp::now(), Session::from_link("dana".into(), String::new(), String::new()));
        let starts = [now - 2 * LIFETIME, now - LIFETIME / 2, now + LIFETIME / 2, now + 2 * LIFETIME];
        assert_eq!(starts.map(|began| Session { began, ..fresh.clone() }.is_over()), [true, false, false, true]);
    }
}
