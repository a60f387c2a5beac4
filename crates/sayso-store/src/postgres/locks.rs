//! The advisory locks that a writer holds to the end of its transaction: one for each scope, and one for its lane.

/// Sets sayso's locks apart from other programs'. Each tenant's are under this plus its id.
const LOCKS: i32 = 0x5a59_0000;

pub const TAKE: &str = "SELECT pg_advisory_xact_lock(id) IS NOT NULL FROM unnest($1::bigint[]) id";

pub const TRY: &str = "SELECT pg_try_advisory_xact_lock(id) FROM unnest($1::bigint[]) id";

/// Waits for each lock's holder in turn, and holds up no one meanwhile.
pub const PASS: &str = "SELECT pg_advisory_lock_shared(id), pg_advisory_unlock_shared(id) FROM unnest($1::bigint[]) id";

/// The locks of one tenant.
#[derive(Clone, Copy)]
pub struct Locks(pub i32);

impl Locks {
    pub fn of_tenant(tenant: i32) -> Self {
        Self(LOCKS.wrapping_add(tenant))
    }

    pub fn lane(self, lane: u32) -> i64 {
        i64::from(self.0) << 32 | i64::from(lane)
    }

    pub fn scope(self, scope: &str) -> i64 {
        let digest = blake3::Hasher::new().update(&self.0.to_le_bytes()).update(scope.as_bytes()).finalize();
        digest.as_bytes().first_chunk().copied().map_or(0, i64::from_le_bytes)
    }
}
