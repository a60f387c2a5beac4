//! The commands' name server. It asks nobody: each name gets an address that stands for it, so that the supervisor
//! knows which host a connection is meant for.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::sys;
use crate::INSIDE;

/// The names so far, one to a line.
const NAMES: &str = "names";

/// A range that is set aside for tests of networks.
const FIRST: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MOST_NAMES: usize = 100_000;

const HEADER: usize = 12;
const ADDRESS: [u8; 4] = [0, 1, 0, 1];

pub fn furnish(state: &Path) -> io::Result<()> {
    sys::bring_loopback_up(Socket::new(Domain::IPV4, Type::DGRAM, None)?)?;
    fs::write(state.join(NAMES), "")?;
    let _ = fs::remove_dir_all(state.join("sockets"));
    fs::create_dir(state.join("sockets"))?;
    let hosts = fs::read_to_string("/etc/hosts").unwrap_or_default();
    let local = hosts
        .lines()
        .filter(|line| line.starts_with("127.") || line.starts_with("::1"))
        .map(|line| format!("{line}\n"));
    for (name, text) in [("resolv.conf", "nameserver 127.0.0.1\n".to_owned()), ("hosts", local.collect())] {
        let own = Path::new(INSIDE).join(name);
        fs::write(&own, text)?;
        // Without the file, programs ask this address too.
        let _ = sys::bind(own, Path::new("/etc").join(name));
    }
    Ok(())
}

/// Every keeper of a project listens, since any may leave.
pub fn listen() -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_reuse_port(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 53)).into())?;
    Ok(socket)
}

pub fn name_at(state: &Path, address: Ipv4Addr) -> Option<String> {
    let place = address.to_bits().checked_sub(FIRST.to_bits()).filter(|place| (*place as usize) < MOST_NAMES)?;
    fs::read_to_string(state.join(NAMES)).ok()?.lines().nth(place as usize).map(str::to_owned)
}

pub fn answer_one(socket: &UdpSocket, state: &Path) {
    let mut query = [0; 512];
    if let Ok((length, from)) = socket.recv_from(&mut query)
        && let Some(answer) = query.get(..length).and_then(|query| answer(query, state))
    {
        let _ = socket.send_to(&answer, from);
    }
}

fn answer(query: &[u8], state: &Path) -> Option<Vec<u8>> {
    let (mut labels, mut place) = (Vec::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(place)?) {
        labels.push(str::from_utf8(query.get(place + 1..=place + length)?).ok()?.to_lowercase());
        place += length + 1;
    }
    let (question, name) = (query.get(HEADER..place + 5)?, labels.join("."));
    let exists =
        !name.ends_with(".invalid") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let address = match name.ends_with(".localhost") {
        _ if !exists || !question.ends_with(&ADDRESS) => None,
        true => Some(Ipv4Addr::LOCALHOST),
        false => address_of(&name, state),
    };
    let header = [0x81, if exists { 0x80 } else { 0x83 }, 0, 1, 0, address.is_some().into(), 0, 0, 0, 0];
    let record =
        address.map(|address| [&[0xC0, HEADER as u8][..], &ADDRESS, &[0, 0, 0, 60, 0, 4], &address.octets()].concat());
    Some([query.get(..2)?, &header, question, &record.unwrap_or_default()].concat())
}

fn address_of(name: &str, state: &Path) -> Option<Ipv4Addr> {
    let (mut file, mut names) = (File::options().read(true).append(true).open(state.join(NAMES)).ok()?, String::new());
    file.lock().and_then(|()| file.read_to_string(&mut names)).ok()?;
    let place = match names.lines().position(|known| known == name) {
        Some(place) => place,
        None => Some(names.lines().count())
            .filter(|count| *count < MOST_NAMES && file.write_all(format!("{name}\n").as_bytes()).is_ok())?,
    };
    Some(Ipv4Addr::from_bits(FIRST.to_bits() + place as u32))
}
