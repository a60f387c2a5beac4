//! The scanner alone, for work that needs no store.

use sayso_scan::{Scanner, Settings};

use crate::load::ConfigFile;
use crate::{Error, default_home};

/// The scanner with the rules and exemptions of `sayso.toml`. It scans even if `enabled` is false there.
pub fn configured_scanner() -> Result<Scanner, Error> {
    let file = ConfigFile::read(&default_home()?)?;
    let settings = Settings { enabled: true, ..file.parse()?.scanner };
    Ok(Scanner::new(&settings).map_err(|error| file.mistake_at("scanner", error.to_string()))?)
}
