//! Notices which secrets a command has looked for.
//!
//! Reading is not supervised, which would slow every program down. The command finds an empty file or placeholders,
//! and the kernel reports that it has opened them.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::alarm::Alarm;
use super::zones::{Zone, Zones};
use crate::{Need, lists};

pub struct Reads {
    events: OwnedFd,
    /// The kernel numbers the watches from 1, in this order.
    watched: Vec<(PathBuf, Zone)>,
}

impl Reads {
    pub fn for_zones(zones: &Zones, project: &Path) -> Option<Self> {
        let is_watched = |(path, zone): &(&Path, Zone)| {
            let around = path.parent().map(|folder| zones.zone(folder).1);
            (*zone == Zone::Hidden || (*zone == Zone::Masked && path.starts_with(project)))
                && around < Some(Zone::Hidden)
                && zones.zone(path).1 == *zone
        };
        let watched = Vec::from_iter(zones.iter().filter(is_watched).map(|(path, zone)| (path.to_owned(), zone)));
        Some(Self { events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?, watched })
    }

    /// Call it in the command's view.
    pub fn watch(&self) {
        let _ = self
            .watched
            .iter()
            .try_for_each(|(path, _)| inotify::add_watch(&self.events, path, WatchFlags::OPEN).map(drop));
    }

    /// Many programs read `.env` or `.netrc` whether they need a secret or not, so those count only after a failure.
    pub fn report(&self, alarm: &Alarm, has_failed: bool) {
        let mut space = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut opened) = (inotify::Reader::new(&self.events, &mut space), Vec::new());
        while let Ok(event) = reader.next() {
            if event.events() == ReadFlags::OPEN && !opened.contains(&event.wd()) {
                opened.push(event.wd());
            }
        }
        for (path, zone) in opened.into_iter().filter_map(|number| self.watched.get(number as usize - 1)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if *zone == Zone::Hidden && !lists::has("read_by_the_way", &name) {
                alarm.was_kept_from(Need::Read(path.clone()));
            } else if has_failed {
                alarm.may_have_needed(Need::Read(path.clone()));
            }
        }
    }
}
