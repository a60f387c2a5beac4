//! The process's ties to the program that started it: its pipes, and the signs that it is time to end.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

/// Standard input. A pipe or a socket is read by the event loop itself; anything else takes a thread.
pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Ok(pipe) = unix::duplicate(io::stdin()).and_then(tokio::net::unix::pipe::Receiver::from_owned_fd) {
        return Box::new(pipe);
    } else if let Ok(socket) = unix::socket(io::stdin()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdin())
}

/// Standard output, likewise.
pub fn output() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    if let Ok(pipe) = unix::duplicate(io::stdout()).and_then(tokio::net::unix::pipe::Sender::from_owned_fd) {
        crate::support::widen(&pipe);
        return Box::new(pipe);
    } else if let Ok(socket) = unix::socket(io::stdout()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdout())
}

/// Waits for a signal to end, or for the parent's death: its other children may keep the input open.
#[cfg(unix)]
pub fn told_to_end() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let (mut interrupt, mut hang_up) = (signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?);
    let parent = std::os::unix::process::parent_id();
    Ok(async move {
        while std::os::unix::process::parent_id() == parent {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
                _ = hang_up.recv() => return,
                () = tokio::time::sleep(std::time::Duration::from_secs(1)) => {}
            }
        }
    })
}

#[cfg(windows)]
pub fn told_to_end() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};

    pub fn duplicate(stream: impl AsFd) -> io::Result<OwnedFd> {
        stream.as_fd().try_clone_to_owned()
    }

    /// Node gives its children sockets, not pipes.
    pub fn socket(stream: impl AsFd) -> io::Result<tokio::net::UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(duplicate(stream)?);
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket)
    }
}
