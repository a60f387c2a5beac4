//! A child process and its descendants, none of which outlives the gateway.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// How long a server has to exit once its input is closed, and again once it is told to.
const GRACE: Duration = Duration::from_millis(750);

pub struct Family {
    child: Box<dyn ChildWrapper>,
    /// Leads the process group. It ends the group when its input closes, which the kernel sees to even if the
    /// gateway is killed.
    #[cfg(unix)]
    keeper: tokio::process::Child,
}

impl Family {
    #[cfg(unix)]
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        use std::process::Stdio;

        let keeper = Command::new("/bin/sh")
            .args(["-c", "trap '' TERM INT HUP; read -r _; kill -TERM 0; sleep 1; kill -KILL 0", "sayso-keeper"])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = group_of(&keeper).ok_or(io::ErrorKind::NotFound)?;
        command.process_group(group.as_raw_nonzero().get());
        match CommandWrap::from(command).spawn() {
            Ok(child) => Ok(Self { child, keeper }),
            Err(error) => {
                signal(&keeper, rustix::process::Signal::KILL);
                Err(error)
            }
        }
    }

    /// Windows ends a job's processes when the last handle to it closes.
    #[cfg(windows)]
    pub fn spawn(command: Command) -> io::Result<Self> {
        use process_wrap::tokio::{JobObject, KillOnDrop};

        Ok(Self { child: CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()? })
    }

    pub fn pipes(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin().take()?, self.child.stdout().take()?, self.child.stderr().take()?))
    }

    pub async fn exited(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Ends every process, as gently as it allows.
    pub async fn end(mut self) {
        drop(timeout(GRACE, self.exited()).await);
        #[cfg(unix)]
        {
            signal(&self.keeper, rustix::process::Signal::TERM);
            drop(timeout(GRACE, self.exited()).await);
            signal(&self.keeper, rustix::process::Signal::KILL);
            drop(self.keeper.wait().await);
        }
        drop(self.child.start_kill());
        self.exited().await;
    }
}

#[cfg(unix)]
fn group_of(keeper: &tokio::process::Child) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(keeper.id()?.try_into().ok()?)
}

/// The keeper is not yet reaped, so the group's number cannot have passed to another.
#[cfg(unix)]
fn signal(keeper: &tokio::process::Child, signal: rustix::process::Signal) {
    if let Some(group) = group_of(keeper) {
        // This fails only if no process is left.
        rustix::process::kill_process_group(group, signal).ok();
    }
}
