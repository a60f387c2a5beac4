//! What the operator asks of a running server.

use std::io::{self, IsTerminal};

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Requests to stop. None is missed from when this is made.
pub struct Stop {
    #[cfg(unix)]
    signals: (Signal, Signal),
    #[cfg(windows)]
    signals: (tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose),
}

impl Stop {
    pub fn new() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let signals = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
        Ok(Self { signals })
    }

    /// Waits for the next. True for a request to terminate, and false for an interrupt from the terminal.
    pub async fn next(&mut self) -> bool {
        tokio::select! {
            _ = self.signals.0.recv() => false,
            _ = self.signals.1.recv() => true,
        }
    }
}

/// Requests to reload, of which Windows has none.
pub struct Hangup {
    #[cfg(unix)]
    signal: Signal,
}

impl Hangup {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            signal: signal(SignalKind::hangup())?,
        })
    }

    /// Returns once the terminal that the server runs in has been closed, which the same signal announces.
    pub fn of_terminal(mut self) -> impl Future<Output = ()> {
        let has_terminal = io::stderr().is_terminal();
        async move {
            while !has_terminal || io::stderr().is_terminal() {
                self.next().await;
            }
        }
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        self.signal.recv().await;
        #[cfg(not(unix))]
        std::future::pending::<()>().await;
    }
}
