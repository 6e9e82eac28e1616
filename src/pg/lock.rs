//! PostgreSQL's lock table, whose waiters queue in sight of the deadlock detector and of `lock_timeout`.
//!
//! `pg_locks` shows locks on things of our own as advisory, with an `objsubid` that no user's has.

use std::hash::{BuildHasher, Hash};
use std::ptr;
use std::time::Duration;

use foldhash::quality::FixedState;
use pgrx::pg_sys::{self, LOCKMODE, Oid, TransactionId};

use super::process;

const OURS: u16 = 0x1eaf;

#[derive(Clone, Copy)]
pub enum Mode {
    Shared = pg_sys::ShareLock as isize,
    Exclusive = pg_sys::ExclusiveLock as isize,
}

fn tag_of(thing: impl Hash) -> pg_sys::LOCKTAG {
    let hash = FixedState::default().hash_one(thing);
    pg_sys::LOCKTAG {
        locktag_field1: process::database().to_u32(),
        locktag_field2: (hash >> 32) as u32,
        locktag_field3: hash as u32,
        locktag_field4: OURS,
        locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
        locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
    }
}

/// Locks `thing` until the transaction ends, or its savepoint rolls back.
pub fn hold(thing: impl Hash, mode: Mode) {
    // SAFETY: we are in a transaction.
    unsafe { pg_sys::LockAcquire(&tag_of(thing), mode as LOCKMODE, false, false) };
}

/// An exclusive lock that is given up at once, and so takes no room for long.
pub(super) struct Brief(pg_sys::LOCKTAG);

impl Brief {
    pub(super) fn take(thing: impl Hash) -> Self {
        hold(&thing, Mode::Exclusive);
        Self(tag_of(thing))
    }
}

impl Drop for Brief {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: we hold the lock.
            unsafe { pg_sys::LockRelease(&self.0, Mode::Exclusive as LOCKMODE, false) };
        }
    }
}

/// Waits for a transaction to end.
pub fn wait_for_transaction(xid: TransactionId) {
    // SAFETY: with `XLTW_None`, the relation and the row are not used.
    unsafe { pg_sys::XactLockTableWait(xid, ptr::null_mut(), ptr::null_mut(), pg_sys::XLTW_Oper::XLTW_None) }
}

/// Waits until this transaction could write to a table.
pub fn wait_for_table(table: Oid) {
    let mode = pg_sys::RowExclusiveLock as LOCKMODE;
    // SAFETY: any OID can be locked.
    unsafe {
        pg_sys::LockRelationOid(table, mode);
        pg_sys::UnlockRelationOid(table, mode);
    }
}

/// Whether this transaction holds any lock on a table of this database.
pub fn holds_lock_on(table: Oid) -> bool {
    let tag = pg_sys::LOCKTAG {
        locktag_field1: process::database().to_u32(),
        locktag_field2: table.to_u32(),
        locktag_type: pg_sys::LockTagType::LOCKTAG_RELATION as u8,
        locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        ..Default::default()
    };
    // SAFETY: it only searches this backend's own table of locks.
    (1..=pg_sys::AccessExclusiveLock as LOCKMODE).any(|mode| unsafe {
        #[cfg(any(feature = "pg15", feature = "pg16"))]
        return pg_sys::LockHeldByMe(&tag, mode);
        #[cfg(any(feature = "pg17", feature = "pg18"))]
        return pg_sys::LockHeldByMe(&tag, mode, false);
    })
}

/// The `deadlock_timeout` setting.
pub fn deadlock_timeout() -> Duration {
    // SAFETY: a backend has one thread.
    Duration::from_millis(unsafe { pg_sys::DeadlockTimeout }.unsigned_abs().into())
}
