use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sayso::{Guard, Question};
use sayso_hooks::Host;

/// A question of this age has gone unanswered, and not so long ago that the user may have come back.
const JUST_IGNORED: std::ops::Range<Duration> = Duration::from_secs(40)..Duration::from_secs(600);

/// Answer one hook event of a coding agent, read from standard input
///
/// `sayso init` installs this in the agent's settings. It prints an objection, or how to run a command confined, or nothing.
#[derive(clap::Args)]
pub struct Args {
    /// The agent that sends the event
    #[arg(value_parser = PossibleValuesParser::new(Host::ALL.map(Host::name)).try_map(|name| name.parse::<Host>()))]
    pub host: Host,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        if std::io::stdin().is_terminal() {
            eprintln!("sayso is waiting for an agent's event on standard input. `sayso init` installs this hook.");
        }
        // A question that could not be put stays unanswered, and the call is refused.
        Ok(sayso_hooks::run(self.host, &|guard, question, deadline| {
            let deadline = if is_worth_waiting(guard, question) { deadline } else { Instant::now() };
            if let Err(error) = sayso_channels::ask(guard, question, deadline) {
                eprintln!("sayso: {error}");
            }
        }))
    }
}

/// Whether someone may answer while the call is held. A `wait` in the settings says so.
fn is_worth_waiting(guard: &Guard, question: &Question) -> bool {
    let was_ignored = |other: &sayso::Queued| {
        let age = Duration::try_from(question.expires.duration_since(other.expires));
        other.conversation == question.conversation && age.is_ok_and(|age| JUST_IGNORED.contains(&age))
    };
    guard.config().approvals.wait.is_some()
        || (can_reach_someone(guard) && !guard.queue().unwrap_or_default().iter().any(was_ignored))
}

/// A host may keep the desktop's variables from its hooks, so their absence alone says nothing.
fn can_reach_someone(guard: &Guard) -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let may_have_session =
        !is_set("SSH_CONNECTION") && !is_set("CI") && std::path::Path::new("/run/systemd/system").exists();
    let has_desktop = !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set)
        || may_have_session;
    let approvals = &guard.config().approvals;
    has_desktop
        || sayso_channels::presence::is_watched(guard)
        || approvals.browser != sayso::config::Launcher::Desktop(true)
        || approvals.webhook_of(guard.tenant()).is_some()
}
