//! Large buffers are used again, since fresh pages from the system cost more than all else done with a long history.

use bytes::Bytes;
use parking_lot::Mutex;

const SMALLEST_KEPT: usize = 128 << 10;
const MOST_BYTES_KEPT: usize = 48 << 20;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

pub struct Buffer(pub Vec<u8>);

impl Buffer {
    /// An empty one with room for `bytes`.
    pub fn with_room(bytes: usize) -> Self {
        if bytes < SMALLEST_KEPT {
            return Self(Vec::with_capacity(bytes));
        }
        let mut spare = SPARE.lock();
        let fitting = spare.iter().rposition(|buffer| (bytes..=bytes + bytes / 2).contains(&buffer.capacity()));
        // A history grows each turn.
        Self(fitting.map_or_else(|| Vec::with_capacity(bytes + bytes / 4), |index| spare.remove(index)))
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Buffer> for Bytes {
    fn from(buffer: Buffer) -> Self {
        Self::from_owner(buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (SMALLEST_KEPT..=MOST_BYTES_KEPT).contains(&self.0.capacity()) {
            self.0.clear();
            let mut spare = SPARE.lock();
            spare.push(std::mem::take(&mut self.0));
            while spare.iter().map(Vec::capacity).sum::<usize>() > MOST_BYTES_KEPT {
                spare.remove(0);
            }
        }
    }
}
