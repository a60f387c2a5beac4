//! Reads a credential from where the configuration says it is. No error holds any of it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use sayso_settings::Credential;
use secrecy::SecretString;

/// The service under which the OS keyring holds sayso's entries.
const KEYRING_SERVICE: &str = "sayso";
const LONGEST: u64 = 64 << 10;

/// Long enough to unlock a password manager.
const COMMAND_DEADLINE: Duration = Duration::from_secs(45);

/// The credential's value, or why there is none. Relative files are in `home`.
pub(crate) fn read(credential: &Credential, home: &Path) -> Result<SecretString, String> {
    let text = match credential {
        Credential::Env(name) => {
            std::env::var(name).map_err(|_| format!("the variable {name} is not set, or is not text"))?
        }
        Credential::Keyring(name) => keyring_entry(name)?
            .get_password()
            .map_err(|error| format!("{error}; store it with `sayso keys set {name}`"))?,
        Credential::File(path) => {
            let path = locate(path, home);
            let text = std::fs::File::open(&path).and_then(read_text);
            text.map_err(|error| format!("cannot read {}: {error}", path.display()))?
        }
        Credential::Command(words) => run(words, home)?,
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("it is empty".into()),
        secret => Ok(secret.into()),
    }
}

/// Whether reading the credential is instant and goes unnoticed. A password manager's named pipe is not.
pub(crate) fn is_at_hand(credential: &Credential, home: &Path) -> bool {
    match credential {
        Credential::Env(_) => true,
        Credential::File(path) => locate(path, home).is_file(),
        Credential::Keyring(_) | Credential::Command(_) => false,
    }
}

pub(crate) fn keyring_entry(name: &str) -> Result<keyring::Entry, String> {
    if let Err(cause) = keyring::Entry::store_status() {
        return Err(format!("the OS keyring is not available ({cause})"));
    }
    keyring::Entry::new(KEYRING_SERVICE, name).map_err(|error| error.to_string())
}

fn locate(path: &Path, home: &Path) -> PathBuf {
    home.join(crate::expand_tilde(path))
}

fn read_text(source: impl Read) -> std::io::Result<String> {
    let text = std::io::read_to_string(source.take(LONGEST + 1))?;
    if text.len() as u64 > LONGEST {
        return Err(std::io::Error::other("it is longer than 64 KiB"));
    }
    Ok(text)
}

/// The command gets no standard input, which may be a protocol's, and its complaints are dropped, since they may
/// quote the secret. It runs in `home`: the agent's folder is no place to look for a program.
fn run(words: &[String], home: &Path) -> Result<String, String> {
    let (program, arguments) = words.split_first().ok_or("its command is empty")?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(home).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;

    let deadline = Instant::now() + COMMAND_DEADLINE;
    let (sender, receiver) = mpsc::channel();
    let stdout = child.stdout.take();
    std::thread::spawn(move || stdout.map(|stdout| sender.send(read_text(stdout))));
    let failure = match receiver.recv_timeout(COMMAND_DEADLINE) {
        Ok(Ok(text)) => loop {
            match child.try_wait() {
                Ok(Some(status)) if status.success() => return Ok(text),
                Ok(Some(status)) => return Err(format!("{program} failed ({status}); run it by hand to see why")),
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
                _ => break format!("{program} did not exit"),
            }
        },
        Ok(Err(error)) => format!("cannot read what {program} printed: {error}"),
        Err(_) => format!("{program} gave nothing within {} seconds", COMMAND_DEADLINE.as_secs()),
    };
    let _ = child.kill();
    let _ = child.wait();
    Err(failure)
}
