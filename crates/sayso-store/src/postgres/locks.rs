//! The advisory locks that a writer holds to the end of its transaction: one for each scope, and one for its lane.

use super::LANES;
use crate::backend::lane_of;

/// Sets sayso's locks apart from other programs'. Each tenant's are under this plus its id.
const LOCKS: i32 = 0x5a59_0000;

/// A replica of 0.1.0 locks a scope's whole lane instead. Sharing that lock keeps such a replica out during an upgrade.
pub const TAKE: &str = "SELECT pg_advisory_xact_lock_shared($1, lane) IS NOT NULL AND pg_advisory_xact_lock(id) IS NOT NULL \
    FROM unnest($2::int[], $3::bigint[]) locks (lane, id)";

pub const TRY: &str = "SELECT pg_try_advisory_xact_lock_shared($1, lane) AND pg_try_advisory_xact_lock(id) \
    FROM unnest($2::int[], $3::bigint[]) locks (lane, id)";

/// Waits for each lock's holder in turn, of either release, and holds up no one meanwhile.
pub const PASS: &str = "SELECT pg_advisory_lock_shared($1, lane), pg_advisory_unlock_shared($1, lane), \
    pg_advisory_lock_shared(id), pg_advisory_unlock_shared(id) FROM unnest($2::int[], $3::bigint[]) locks (lane, id)";

/// The locks of one tenant.
#[derive(Clone, Copy)]
pub struct Locks(pub i32);

/// A lock as the statements above want it: its lane and its id.
pub type Lock = (i32, i64);

impl Locks {
    pub fn of_tenant(tenant: i32) -> Self {
        Self(LOCKS.wrapping_add(tenant))
    }

    /// 0.1.0 sweeps in the first lane, so the sweepers' lane counts as that one.
    pub fn lane(self, lane: u32) -> Lock {
        ((lane % LANES).cast_signed(), i64::from(self.0) << 32 | i64::from(lane))
    }

    pub fn scope(self, scope: &str) -> Lock {
        let digest = blake3::Hasher::new().update(&self.0.to_le_bytes()).update(scope.as_bytes()).finalize();
        let id = digest.as_bytes().first_chunk().copied().map_or(0, i64::from_le_bytes);
        (lane_of(scope, LANES).cast_signed(), id)
    }
}
