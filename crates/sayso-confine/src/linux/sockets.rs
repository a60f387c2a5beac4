//! Makes a command's connections.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;
use socket2::{SockAddr, SockRef, Type};

use super::alarm::{self, Alarm};
use super::caller::{Caller, held, path_of};
use super::launch::Launch;
use super::ports::{self, Ports};
use super::registries::Registries;
use super::supervisor::{Outside, Reply};
use super::sys::{self, Result};
use super::{errands, names};
use crate::{Need, lists};

const LONGEST_ADDRESS: usize = 128;
const DIALS_FOR: Duration = Duration::from_secs(10);

pub struct Sockets {
    reach: Vec<String>,
    /// An errand finds its credentials through agents and key rings, and takes no registry's stand-in.
    is_errand: bool,
    state: PathBuf,
    alarm: Arc<Alarm>,
    outside: Outside,
    registries: Registries,
    ports: Ports,
}

impl Sockets {
    pub fn new(launch: &Launch, state: PathBuf, alarm: Arc<Alarm>, outside: Outside) -> Self {
        let registries = Registries::new(launch, state.clone(), outside.clone());
        let (reach, is_errand) = (launch.job.rights.reach.clone(), launch.errand.is_some());
        Self { reach, is_errand, state, alarm, ports: Ports::new(outside.clone()), outside, registries }
    }

    pub fn listen(&self, socket: &OwnedFd, backlog: i32) -> Result<Reply> {
        rustix::net::listen(socket, backlog)?;
        if let Some(address) = SockRef::from(socket).local_addr().ok().and_then(|address| address.as_socket()) {
            self.ports.publish(socket, address)?;
        } else if let Ok(file) = sys::file_of_socket(socket) {
            let _ = fs::write(self.mark_of(&file)?, "");
        }
        Ok(Reply::Done)
    }

    pub fn connect(&self, caller: Caller, socket: i32, address: u64, length: usize) -> Result<Reply> {
        let socket = caller.descriptor(socket)?;
        let address =
            caller.bytes(address, Some(length).filter(|length| *length <= LONGEST_ADDRESS).ok_or(Errno::INVAL)?)?;
        let family = address.first_chunk().map(|family| i32::from(u16::from_ne_bytes(*family)));
        let path = address.get(2..).and_then(|rest| rest.split(|byte| *byte == 0).next()).unwrap_or_default();
        let is_stream = || SockRef::from(&socket).r#type().is_ok_and(|kind| kind == Type::STREAM);
        match (family, internet_address(&address)) {
            (Some(libc::AF_UNIX), _) if !path.is_empty() => {
                self.connect_to_file(caller, &socket, std::ffi::OsStr::from_bytes(path).as_ref())
            }
            (_, Some(to)) if is_stream() => self.connect_to_host(&socket, &address, to),
            // All else ends in the project's own network.
            _ => sys::connect(&socket, &address),
        }
        .map(|()| Reply::Done)
    }

    fn connect_to_file(&self, caller: Caller, socket: &OwnedFd, path: &Path) -> Result<()> {
        let file = rustix::fs::open(caller.spell(libc::AT_FDCWD, path), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let real = path_of(&file)?;
        if FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) != FileType::Socket {
            return Err(Errno::CONNREFUSED);
        }
        // The machine's own name service would give addresses that stand for no allowed host.
        let is_for_errand = self.is_errand && !alarm::is_unimportant(&real);
        if !is_for_errand && real != errands::socket_path() && !self.mark_of(&file)?.exists() {
            let place = real.to_string_lossy();
            if !self.reach.iter().any(|allowed| *allowed == place) {
                if alarm::is_unimportant(&real) || real.ends_with("bus") {
                    return Err(Errno::CONNREFUSED);
                }
                self.alarm.is_allowed(Need::Reach(place.into())).then_some(()).ok_or(Errno::ACCESS)?;
            }
        }
        rustix::net::connect(socket, &rustix::net::SocketAddrUnix::new(held(&file))?)
    }

    /// A file that exists if one of the project's commands made the socket `file`.
    fn mark_of(&self, file: &OwnedFd) -> Result<PathBuf> {
        let stat = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::INO | StatxFlags::BTIME)?;
        let (device, made) =
            ((stat.stx_dev_major, stat.stx_dev_minor), (stat.stx_btime.tv_sec, stat.stx_btime.tv_nsec));
        Ok(self.state.join("sockets").join(crate::name_for(format!("{device:?} {} {made:?}", stat.stx_ino))))
    }

    fn is_listed(&self, host: &str, port: u16) -> bool {
        let place = format!("{host}:{port}");
        self.reach
            .iter()
            .any(|allowed| [place.as_str(), host].iter().any(|own| allowed == own || lists::fits(allowed, own)))
    }

    fn connect_to_host(&self, socket: &OwnedFd, address: &[u8], to: SocketAddr) -> Result<()> {
        // Some programs call again to hear how the first call went.
        if SockRef::from(socket).peer_addr().is_ok() {
            return sys::connect(socket, address);
        }
        let (ip, port) = (to.ip().to_canonical(), to.port());
        let is_local = ip.is_loopback() || ip.is_unspecified();
        let mut outcome = Err(Errno::ACCESS);
        if is_local {
            outcome = sys::connect(socket, address);
            let is_refused =
                outcome == Err(Errno::CONNREFUSED) || (outcome == Err(Errno::INPROGRESS) && has_failed(socket));
            let is_outside = || {
                self.is_listed("localhost", port)
                    || self.outside.run(move || ports::has_listener_outside(port)).unwrap_or(false)
            };
            if !is_refused || !is_outside() {
                return outcome;
            }
        }
        let host = match ip {
            _ if is_local => "localhost".to_owned(),
            IpAddr::V4(ip) => names::name_at(&self.state, ip).unwrap_or_else(|| ip.to_string()),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        let place = format!("{host}:{port}");
        let is_listed = self.is_listed(&host, port);
        let is_registry = !is_listed && !self.is_errand && self.registries.has(&host, port);
        if !is_listed && !is_registry && !self.alarm.is_allowed(Need::Reach(place.clone())) {
            return outcome;
        }
        if outcome == Err(Errno::INPROGRESS) {
            // This collects the refusal, after which the socket can connect anew.
            let _ = sys::connect(socket, address);
        }
        let result = match is_registry {
            true => far_end(socket, to).and_then(|far| self.registries.serve(far, host, port)),
            false => self
                .outside
                .run(move || dial(&place))
                .flatten()
                .and_then(|there| ports::splice(far_end(socket, to)?, there)),
        };
        result.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::HOSTUNREACH))
    }
}

fn internet_address(address: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = address.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

/// On loopback, a refusal is there as soon as `connect` returns.
fn has_failed(socket: &OwnedFd) -> bool {
    let mut state = [PollFd::new(socket, PollFlags::OUT)];
    poll(&mut state, Some(&Timespec::default())).is_ok()
        && state.iter().any(|state| state.revents().contains(PollFlags::ERR))
}

fn dial(place: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::HostUnreachable.into());
    for address in place.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, DIALS_FOR));
    }
    outcome
}

/// Connects the command's `socket` to the supervisor, in place of `meant`. No other process can take that place.
fn far_end(socket: &OwnedFd, meant: SocketAddr) -> io::Result<TcpStream> {
    let listener = match meant {
        SocketAddr::V6(meant) if meant.ip().to_ipv4_mapped().is_none() => TcpListener::bind((Ipv6Addr::LOCALHOST, 0)),
        _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
    }?;
    let mut address = listener.local_addr()?;
    if meant.is_ipv6() && address.is_ipv4() {
        address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    let socket = SockRef::from(socket);
    match socket.connect(&SockAddr::from(address)) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
        _ => {}
    }
    let own = socket.local_addr()?.as_socket().map(|own| (own.ip().to_canonical(), own.port()));
    SockRef::from(&listener).set_read_timeout(Some(DIALS_FOR))?;
    let (far, peer) = listener.accept()?;
    far.set_read_timeout(None)?;
    if own == Some((peer.ip(), peer.port())) { Ok(far) } else { Err(io::ErrorKind::ConnectionReset.into()) }
}
