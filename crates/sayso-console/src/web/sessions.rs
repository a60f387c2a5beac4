//! Who is signed in. Sessions live in this process's memory, so no file of sayso's holds one.
//!
//! A request needs two secrets. Browsers send a cookie to every port of a host, such as an agent's development server,
//! but keep it from scripts and encrypt it on disk. The token stays with one port, and as a header that no other site
//! can set it is the CSRF check too, but it lies in the browser's profile as plain text.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sayso::{Guard, Timestamp};
use subtle::ConstantTimeEq;

use super::links::Address;
use crate::Error;

pub const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// A new session can change nothing for this long. If a program took the link on its way to the browser, the browser
/// arrives meanwhile, and a link that is used twice ends the session it began.
const PROBATION: Duration = Duration::from_millis(1500);

pub struct Session {
    pub person: String,
    pub cookie: String,
    pub token: String,
    code: String,
    began: Instant,
}

impl Session {
    pub fn probation_left(&self) -> Duration {
        PROBATION.saturating_sub(self.began.elapsed())
    }
}

pub enum SignIn {
    Welcome(Arc<Session>),
    /// The link is unknown or has expired.
    Stale,
    /// Somebody else used the link first, and has now been signed out.
    Stolen,
}

#[derive(Default)]
pub struct Sessions(Mutex<Vec<Arc<Session>>>);

impl Sessions {
    /// Trades a link's code for a session. `current` is the session that the browser has already.
    pub fn sign_in(
        &self,
        guard: &Guard,
        address: &Address,
        code: &str,
        current: Option<Arc<Session>>,
    ) -> Result<SignIn, Error> {
        if let Some(current) = current.filter(|current| same(&current.code, code)) {
            return Ok(SignIn::Welcome(current));
        }
        let mut sessions = self.live();
        if let Some(first) = sessions.iter().position(|session| same(&session.code, code)) {
            sessions.swap_remove(first);
            return Ok(SignIn::Stolen);
        }
        let Some(invitation) = address.redeem(guard, code, Timestamp::now())? else { return Ok(SignIn::Stale) };
        let session = Arc::new(Session {
            person: invitation.person,
            cookie: random_token()?,
            token: random_token()?,
            code: code.to_owned(),
            began: Instant::now(),
        });
        sessions.push(session.clone());
        Ok(SignIn::Welcome(session))
    }

    pub fn find(&self, cookie: &str, token: &str) -> Option<Arc<Session>> {
        self.live().iter().find(|session| same(&session.cookie, cookie) & same(&session.token, token)).cloned()
    }

    pub fn holds(&self, session: &Session) -> bool {
        self.find(&session.cookie, &session.token).is_some()
    }

    pub fn sign_out(&self, session: &Arc<Session>) {
        self.live().retain(|other| !Arc::ptr_eq(other, session));
    }

    fn live(&self) -> MutexGuard<'_, Vec<Arc<Session>>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|session| session.began.elapsed() < LIFETIME);
        sessions
    }
}

pub fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(hex::encode(bytes))
}

fn same(secret: &str, offered: &str) -> bool {
    secret.as_bytes().ct_eq(offered.as_bytes()).into()
}
