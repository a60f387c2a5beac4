//! A child process and its descendants, none of which outlives the gateway.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// How long a server has to exit once its input is closed, and again once it is told to.
const GRACE: Duration = Duration::from_millis(750);

pub struct Family {
    child: Box<dyn ChildWrapper>,
    /// Leads the process group. It ends the group when its input closes, which the kernel sees to even if the
    /// gateway is killed. A container may have no shell for it; there the server leads the group.
    #[cfg(unix)]
    keeper: Option<tokio::process::Child>,
    #[cfg(unix)]
    group: Pid,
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
            .spawn()
            .ok();
        let kept = keeper.as_ref().and_then(|keeper| pid(keeper.id()));
        command.process_group(Pid::as_raw(kept));
        let child = CommandWrap::from(command).spawn()?;
        let group = kept.or(pid(child.id())).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { child, keeper, group })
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
            // These fail only if no process is left. Until the keeper is reaped, no other can get the group's number.
            kill_process_group(self.group, Signal::TERM).ok();
            drop(timeout(GRACE, self.exited()).await);
            kill_process_group(self.group, Signal::KILL).ok();
            if let Some(keeper) = &mut self.keeper {
                drop(keeper.wait().await);
            }
        }
        drop(self.child.start_kill());
        self.exited().await;
    }
}

#[cfg(unix)]
fn pid(id: Option<u32>) -> Option<Pid> {
    Pid::from_raw(id?.try_into().ok()?)
}
