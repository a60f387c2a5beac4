//! Opens the browser and raises notifications. Their output goes nowhere, since a model may read ours.

use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::{env, iter, thread};

use sayso::Guard;
use sayso::config::Launcher;

use crate::Error;

/// A way to open links.
pub struct Browser {
    command: Option<Vec<String>>,
    desktop: Desktop,
}

impl Browser {
    pub fn find(guard: &Guard) -> Result<Self, Error> {
        match &guard.config().approvals.browser {
            Launcher::Desktop(false) => Err(Error::BrowserOff),
            Launcher::Desktop(true) => Ok(Self { command: None, desktop: Desktop::find().ok_or(Error::NoDesktop)? }),
            Launcher::Command(words) => {
                Ok(Self { command: Some(words.clone()), desktop: Desktop::find().unwrap_or_default() })
            }
        }
    }

    /// Does not wait for the browser.
    pub fn open(&self, link: &str) -> Result<(), Error> {
        match &self.command {
            Some(words) => self.desktop.start_first(command(words, link)),
            None => self.desktop.start_first(open::commands(link).into_iter().map(with_system_programs)),
        }
    }
}

/// Raises a notification. `message` must be sayso's own words, since notification servers render markup.
pub fn notify(guard: &Guard, message: &str) -> Result<(), Error> {
    match &guard.config().approvals.notify {
        Launcher::Desktop(false) => Ok(()),
        Launcher::Desktop(true) => match Desktop::find() {
            Some(desktop) => desktop.start_first(notifiers(message).into_iter().map(with_system_programs)),
            None => Ok(()),
        },
        Launcher::Command(words) => Desktop::find().unwrap_or_default().start_first(command(words, message)),
    }
}

fn notifiers(message: &str) -> Vec<Command> {
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).env("SAYSO_MESSAGE", message);
        command
    };
    if cfg!(target_os = "macos") {
        vec![run("osascript", &["-e", r#"display notification (system attribute "SAYSO_MESSAGE") with title "sayso""#])]
    } else if cfg!(windows) {
        let balloon = "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
            $tray = New-Object Windows.Forms.NotifyIcon; $tray.Icon = [Drawing.SystemIcons]::Shield; \
            $tray.Visible = $true; $tray.ShowBalloonTip(8000, 'sayso', $env:SAYSO_MESSAGE, 'Info'); \
            Start-Sleep 8; $tray.Dispose()";
        vec![run("powershell", &["-NoProfile", "-NonInteractive", "-Command", balloon])]
    } else {
        let service = ["--dest=org.freedesktop.Notifications", "--object-path=/org/freedesktop/Notifications"];
        let call = ["--method=org.freedesktop.Notifications.Notify", "sayso", "0", "", "sayso", message, "[]", "{}"];
        vec![
            run("notify-send", &["--app-name=sayso", "sayso", message]),
            run("gdbus", &[&["call", "--session"], &service[..], &call[..], &["8000"]].concat()),
        ]
    }
}

fn command(words: &[String], last: &str) -> Option<Command> {
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments).arg(last);
    Some(command)
}

/// A project can set `BROWSER` and put its own folders on `PATH`, and so would choose who gets the link.
fn with_system_programs(mut command: Command) -> Command {
    command.env_remove("BROWSER");
    if cfg!(unix) {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let system = iter::once("/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin".into());
        command.env("PATH", system.chain([inherited]).collect::<Vec<_>>().join(":".as_ref()));
    }
    command
}

/// The user's graphical session: the variables that a program needs to reach it, beyond our own.
#[derive(Default)]
struct Desktop {
    variables: Vec<(String, String)>,
}

impl Desktop {
    const DISPLAYS: [&str; 2] = ["DISPLAY", "WAYLAND_DISPLAY"];

    fn find() -> Option<Self> {
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
        if cfg!(any(target_os = "macos", windows)) || Self::DISPLAYS.iter().chain(&["WSL_DISTRO_NAME"]).any(is_set) {
            return Some(Self::default());
        }
        if is_set(&"SSH_CONNECTION") {
            return None;
        }
        Self::from_listing(&session_listing()?)
    }

    fn from_listing(listing: &str) -> Option<Self> {
        let variables: Vec<_> = (listing.lines().filter_map(|line| line.split_once('=')))
            .filter(|(name, _)| {
                name.starts_with("XDG_")
                    || Self::DISPLAYS.contains(name)
                    || ["XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"].contains(name)
            })
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        variables.iter().any(|(name, _)| Self::DISPLAYS.contains(&name.as_str())).then_some(Self { variables })
    }

    /// Starts the first of `commands` that is installed.
    fn start_first(&self, commands: impl IntoIterator<Item = Command>) -> Result<(), Error> {
        let mut missing = None;
        for mut command in commands {
            command
                .envs(self.variables.iter().cloned())
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            // A browser that we start must outlive us, and hosts end a hook's or a server's whole group.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            let failed = |command: &Command, cause| Error::Launch(command.get_program().display().to_string(), cause);
            match command.spawn() {
                Ok(mut child) => {
                    let _ = thread::Builder::new().spawn(move || child.wait());
                    return Ok(());
                }
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    missing = missing.or(Some(failed(&command, cause)))
                }
                Err(cause) => return Err(failed(&command, cause)),
            }
        }
        Err(missing.unwrap_or_else(|| Error::Launch("[]".to_owned(), io::Error::other("the command is empty"))))
    }
}

/// MCP hosts start servers with a handful of variables and no `DISPLAY`. The user's service manager has the rest.
#[cfg(unix)]
fn session_listing() -> Option<String> {
    let runtime = std::path::PathBuf::from(format!("/run/user/{}", rustix::process::getuid().as_raw()));
    if !runtime.is_dir() {
        return None;
    }
    let mut systemctl = with_system_programs(Command::new("systemctl"));
    let output = systemctl.args(["--user", "show-environment"]).env("XDG_RUNTIME_DIR", runtime).output().ok()?;
    String::from_utf8(output.stdout).ok()
}

#[cfg(not(unix))]
fn session_listing() -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_the_desktops_variables_from_the_session() {
        let desktop = Desktop::from_listing("BROWSER=other\nWAYLAND_DISPLAY=wayland-0\nXDG_RUNTIME_DIR=/run/user/7\n");
        let names: Vec<_> = desktop.unwrap().variables.into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"]);
        assert!(Desktop::from_listing("XDG_RUNTIME_DIR=/run/user/7\n").is_none());
    }

    #[test]
    #[cfg(unix)]
    fn a_project_cannot_choose_the_browser() {
        let command = with_system_programs(Command::new("xdg-open"));
        let value = |wanted: &str| command.get_envs().find(|(name, _)| *name == wanted).unwrap().1;
        assert_eq!(value("BROWSER"), None);
        assert!(value("PATH").unwrap().to_str().unwrap().starts_with("/usr/bin:"));
    }
}
