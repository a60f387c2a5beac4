//! Sign-in links. One works once, briefly, at one running console; the store holds only its digest.

use std::time::Duration;

use sayso::{Guard, Timestamp};
use sayso_channels::Browser;
use serde::{Deserialize, Serialize};

use super::Console;
use super::sessions::{LIFETIME, Secrets, Session, random_token};
use crate::{Address, Error};

const LINKS: &str = "console-links-2";
const PURPOSE: &str = "console link";

/// Other processes can see a program's arguments, so this allows for a browser's cold start and no more.
const FOR_A_BROWSER: Duration = Duration::from_secs(20);
const FOR_COPYING: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
enum Link {
    Unused { person: String, tenant: String, expires: Timestamp },
    Used { session: String },
}

pub enum SignIn {
    Welcome(Secrets),
    /// The link is unknown or has expired.
    Stale,
    /// Somebody else used the link first, and has now been signed out.
    Stolen,
}

impl Address {
    /// Signs `person` in to `guard`'s tenant with the user's browser; by default, this account's user.
    pub fn open(&self, guard: &Guard, person: Option<&str>) -> Result<(), Error> {
        self.open_in(&Browser::find(guard)?, guard, person)
    }

    pub(crate) fn open_in(&self, browser: &Browser, guard: &Guard, person: Option<&str>) -> Result<(), Error> {
        Ok(browser.open(&format!("{}#{}", self.url(), self.code(guard, person, FOR_A_BROWSER)?))?)
    }

    /// A link that signs `person` in to `guard`'s tenant within five minutes. It is a secret until it has been used.
    pub fn link(&self, guard: &Guard, person: Option<&str>) -> Result<String, Error> {
        Ok(format!("{}#{}", self.url(), self.code(guard, person, FOR_COPYING)?))
    }

    fn code(&self, guard: &Guard, person: Option<&str>, lifetime: Duration) -> Result<String, Error> {
        let account = || ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let link = Link::Unused {
            person: person.map(str::to_owned).or_else(account).unwrap_or_else(|| "owner".to_owned()),
            tenant: guard.tenant().to_owned(),
            expires: Timestamp::now() + lifetime,
        };
        let (code, keeper) = (random_token()?, guard.default_tenant());
        swap(&keeper, &self.digest(&keeper, PURPOSE, &code), &link, lifetime)?;
        Ok(code)
    }
}

impl Console {
    /// Trades a link's code for a session. `current` is the session that the browser has already.
    pub(super) fn redeem(
        &self,
        code: &str,
        current: Option<(Secrets, Session)>,
        now: Timestamp,
    ) -> Result<SignIn, Error> {
        let digest = self.address.digest(&self.guard, PURPOSE, code);
        if let Some((secrets, _)) = current.filter(|(_, session)| session.came_from(&digest)) {
            return Ok(SignIn::Welcome(secrets));
        }
        let session = match read(self.guard.kept(LINKS, &digest)?) {
            Some(Link::Unused { person, tenant, expires }) if now <= expires => {
                Session::from_link(person, digest.clone(), tenant)
            }
            Some(Link::Used { session }) => return self.end_session(&session).map(|()| SignIn::Stolen),
            _ => return Ok(SignIn::Stale),
        };
        // The session is there before the link names it, so that of two who race the second can end both.
        let secrets = self.begin_session(&session)?;
        let own = self.session_key(&secrets);
        match swap(&self.guard, &digest, &Link::Used { session: own.clone() }, LIFETIME)? {
            Some(Link::Unused { .. }) => Ok(SignIn::Welcome(secrets)),
            Some(Link::Used { session }) => {
                self.end_session(&session).and(self.end_session(&own)).map(|()| SignIn::Stolen)
            }
            None => self.end_session(&own).map(|()| SignIn::Stale),
        }
    }
}

fn swap(guard: &Guard, digest: &str, link: &Link, lifetime: Duration) -> Result<Option<Link>, Error> {
    Ok(read(guard.swap_kept(LINKS, digest, serde_json::to_vec(link).ok().as_deref(), Some(lifetime))?))
}

fn read(kept: Option<Vec<u8>>) -> Option<Link> {
    serde_json::from_slice(&kept?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::Reach;

    #[test]
    fn a_link_works_once_briefly_and_at_its_own_console() {
        let home = tempfile::tempdir().unwrap();
        let guard = Guard::open_at(home.path()).unwrap();
        let start = || Console::new(&guard, Address::local(([127, 0, 0, 1], 1).into()).unwrap(), Reach::Everything);
        let (console, successor, now) = (start(), start(), Timestamp::now());

        let code = console.address.code(&guard.for_tenant("acme").unwrap(), Some("dana"), FOR_A_BROWSER).unwrap();
        assert!(matches!(successor.redeem(&code, None, now), Ok(SignIn::Stale)));
        let Ok(SignIn::Welcome(secrets)) = console.redeem(&code, None, now) else { panic!("refused") };
        let session = console.session(&console.session_key(&secrets)).unwrap().unwrap();
        assert_eq!((session.person.as_str(), session.tenants(&guard.config())), ("dana", vec!["acme".to_owned()]));
        assert!(matches!(console.redeem(&code, None, now), Ok(SignIn::Stolen)));
        assert!(console.session(&session.key).unwrap().is_none());

        let code = console.address.code(&guard, None, FOR_A_BROWSER).unwrap();
        assert!(matches!(console.redeem(&code, None, Timestamp::now() + Duration::from_secs(21)), Ok(SignIn::Stale)));
    }
}
