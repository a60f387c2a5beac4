//! Caps the bytes of the requests that one process works on at once, through all its doors.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Guard};

/// One request's part of `[serve] max_bytes_in_flight`, until it is dropped.
pub struct Room {
    guard: Guard,
    bytes: usize,
}

impl Guard {
    /// Room for a request of `bytes`, if there is any.
    pub fn room(&self, bytes: usize) -> Result<Room, Error> {
        let mut room = Room { guard: self.clone(), bytes: 0 };
        room.grow_to(bytes).map(|()| room)
    }
}

impl Room {
    /// A tenant may fill seven eighths of what the others leave, so that none shuts the rest out. A request that is
    /// alone always fits, or it could never be served.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        let more = bytes.saturating_sub(self.bytes);
        if more == 0 {
            return Ok(());
        }
        let [all, own] = self.counts().map(|count| count.fetch_add(more, Ordering::Relaxed).saturating_add(more));
        self.bytes = bytes;
        let left = self.guard.config().serve.max_bytes_in_flight.saturating_sub(all.saturating_sub(own));
        (all == bytes || own <= left - left / 8).then_some(()).ok_or(Error::NoRoom)
    }

    fn counts(&self) -> [&AtomicUsize; 2] {
        [&self.guard.shared.in_flight, &self.guard.tenant.in_flight]
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        for count in self.counts() {
            count.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, Guard};

    #[test]
    fn a_tenant_leaves_room_for_others_and_a_lone_request_always_fits() {
        let (home, config) = (tempfile::tempdir().unwrap(), Config::parse("", "serve.max_bytes_in_flight = 800"));
        let north = Guard::open_with(home.path(), config.unwrap()).unwrap();
        let south = north.for_tenant("south").unwrap();
        drop(north.room(5000).unwrap());

        let mut held = [north.room(600).unwrap(), north.room(1).unwrap()];
        assert!(held[1].grow_to(100).is_ok() && north.room(1).is_err());
        assert!(south.room(88).is_ok() && south.room(89).is_err());
        drop(held);
        assert!(south.room(700).is_ok());
    }
}
