//! Whether confinement holds on this machine, found by trying to get out of it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

/// Has `program`, which is sayso, confine a probe. The error says why confinement does not count.
///
/// The probe gets a home and a sayso's folder of its own, which are made in `folder` and removed again.
pub fn self_test(program: &Path, folder: &Path) -> Result<(), String> {
    if !cfg!(any(target_os = "linux", target_os = "macos")) {
        return Err("it needs Linux or macOS".into());
    }
    if crate::is_inside() {
        return Err("this process is confined already".into());
    }
    let home = tempfile::tempdir_in(folder).map_err(|cause| format!("cannot make a folder: {cause}"))?;
    let mut command = Command::new(program);
    command.args(["exec", "--internal", "--", "self-test"]).env_clear().env("HOME", home.path()).stdin(Stdio::null());
    command.env("TMPDIR", std::env::temp_dir());
    let output = command.output().map_err(|cause| format!("cannot start {}: {cause}", program.display()))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
    }
}

/// Like [`self_test`], but remembers the outcome until the machine restarts or sayso's circumstances change.
pub fn self_test_once(program: &Path, home: &Path) -> Result<(), String> {
    let Some(circumstances) = circumstances(program) else { return Err("it needs Linux or macOS".into()) };
    let path = home.join("confine/self-test");
    if let Some(outcome) = fs::read_to_string(&path).unwrap_or_default().strip_prefix(&circumstances)
        && let Ok(outcome) = serde_json::from_str(outcome)
    {
        return outcome;
    }
    crate::make_private_folder(&home.join("confine")).map_err(|error| error.to_string())?;
    let outcome = self_test(program, &home.join("confine"));
    if let Ok(text) = serde_json::to_string(&outcome) {
        let _ = fs::write(path, circumstances + &text);
    }
    outcome
}

fn circumstances(program: &Path) -> Option<String> {
    let system = match cfg!(target_os = "macos") {
        true => "/System/Library/CoreServices/SystemVersion.plist",
        false => "/proc/sys/kernel/random/boot_id",
    };
    let boot = fs::read_to_string(system).ok()?;
    let spaces = ["user", "mnt"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok());
    let built = fs::metadata(program).and_then(|file| file.modified()).ok();
    Some(crate::name_for(format!("{boot}{spaces:?}{built:?}")))
}
