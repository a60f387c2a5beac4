//! Shows the servers that a command starts on the machine's own loopback, where the user's browser finds them.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::Errno;
use sayso::config::CONSOLE_PORT;
use socket2::{Domain, Socket, Type};

use super::supervisor::Outside;
use super::sys;

const LOOKS_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// The port of a server that has just ended is free again within this many tries.
const TRIES: u32 = 8;
const BETWEEN_TRIES: Duration = Duration::from_millis(25);

/// From here up, the kernel has chosen the port, and nobody outside expects it.
const FIRST_CHOSEN_PORT: u16 = 32768;

pub struct Ports {
    outside: Outside,
    /// For each address outside, an epoll set of the servers behind it. The kernel takes a socket out when it closes.
    shown: Arc<Mutex<HashMap<SocketAddr, Arc<OwnedFd>>>>,
}

impl Ports {
    pub fn new(outside: Outside) -> Self {
        Self { outside, shown: Arc::default() }
    }

    /// Fails if something else has the port, as it would without confinement.
    pub fn publish(&self, server: &OwnedFd, address: SocketAddr) -> sys::Result<()> {
        let (four, six) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
        let ips = match address.ip().to_canonical() {
            _ if address.port() == CONSOLE_PORT => return Ok(()),
            IpAddr::V6(ip) if ip.is_unspecified() && rustix::net::sockopt::ipv6_v6only(server) == Ok(false) => {
                vec![four, six]
            }
            IpAddr::V6(_) => vec![six],
            IpAddr::V4(ip) if ip.is_unspecified() => vec![four],
            ip => vec![ip],
        };
        for address in ips.into_iter().map(|ip| SocketAddr::new(ip, address.port())) {
            match self.show(server, address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && address.port() < FIRST_CHOSEN_PORT => {
                    return Err(Errno::ADDRINUSE);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn show(&self, server: &OwnedFd, address: SocketAddr) -> io::Result<()> {
        let add =
            |servers: &OwnedFd| epoll::add(servers, server, epoll::EventData::new_u64(0), epoll::EventFlags::empty());
        let mut shown = self.shown.lock();
        if let Some(servers) = shown.get(&address) {
            return Ok(add(servers)?);
        }
        let listener = self.outside.run(move || bind(address)).flatten()?;
        let servers = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        add(&servers)?;
        shown.insert(address, servers.clone());
        let shown = self.shown.clone();
        let forward = move || loop {
            if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&LOOKS_EVERY)) == Ok(1) {
                let _ = listener.accept().and_then(|(visitor, _)| splice(visitor, TcpStream::connect(address)?));
            }
            let mut shown = shown.lock();
            if !fs::read_to_string(format!("self/fdinfo/{}", servers.as_raw_fd())).is_ok_and(|set| set.contains("tfd:"))
            {
                drop(listener);
                shown.remove(&address);
                return;
            }
        };
        thread::Builder::new().spawn(forward).map(drop)
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    for _ in 1..if address.port() < FIRST_CHOSEN_PORT { TRIES } else { 1 } {
        match TcpListener::bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => thread::sleep(BETWEEN_TRIES),
            outcome => return outcome,
        }
    }
    TcpListener::bind(address)
}

/// Whether a service that no command of the project's shows there listens on `port`. Call it outside.
pub fn has_listener_outside(port: u16) -> bool {
    let is_there = || {
        [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]
            .into_iter()
            .any(|ip| is_taken((ip, port).into()))
    };
    // A server of the project's that has just ended is still shown for a moment.
    is_there() && {
        thread::sleep(BETWEEN_TRIES * TRIES);
        is_there()
    }
}

fn is_taken(address: SocketAddr) -> bool {
    let bind = || {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())
    };
    match bind().map_err(|error| error.kind()) {
        Err(io::ErrorKind::AddrInUse) => true,
        // Only root may try a low port. The list of all sockets takes long to read.
        Err(io::ErrorKind::PermissionDenied) => {
            let table = fs::read_to_string(if address.is_ipv4() { "self/net/tcp" } else { "self/net/tcp6" });
            let zeros = "0".repeat(if address.is_ipv4() { 8 } else { 32 });
            table.is_ok_and(|table| table.contains(&format!(":{:04X} {zeros}:0000 0A", address.port())))
        }
        _ => false,
    }
}

/// Passes each connection's bytes on to the other.
pub fn splice(one: TcpStream, other: TcpStream) -> io::Result<()> {
    for (mut from, mut to) in [(one.try_clone()?, other.try_clone()?), (other, one)] {
        to.set_nodelay(true)?;
        thread::Builder::new().spawn(move || {
            let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
            let _ = to.shutdown(how);
        })?;
    }
    Ok(())
}
