//! Which server this is, and what its synchronous standbys have confirmed.

use std::ptr;

use pgrx::pg_sys::{self, SyncCommitLevel};

use super::shmem::Held;

/// `SyncRepLock`, which is a macro in C.
const SYNC_REP_LOCK: usize = 32;

/// A place in the write-ahead log.
#[derive(Debug, Clone, Copy)]
pub struct Lsn(pg_sys::XLogRecPtr);

/// The system identifier and the timeline. A standby has no timeline of its own, and says 0.
pub fn lineage() -> (u64, u32) {
    // SAFETY: the insertion timeline is set once recovery is over.
    unsafe {
        (
            pg_sys::GetSystemIdentifier(),
            if pg_sys::RecoveryInProgress() { 0 } else { pg_sys::GetWALInsertionTimeLine() },
        )
    }
}

/// The end of what is on this primary's disk.
pub fn flushed() -> Lsn {
    // SAFETY: the timeline pointer may be null.
    Lsn(unsafe { pg_sys::GetFlushRecPtr(ptr::null_mut()) })
}

/// Makes this transaction's commit wait for the disk, whatever `synchronous_commit` says.
pub fn force_flush_at_commit() {
    // SAFETY: it only sets a flag.
    unsafe { pg_sys::ForceSyncCommit() }
}

pub fn has_synchronous_standbys() -> bool {
    // SAFETY: the setting is null or a C string.
    unsafe { pg_sys::SyncRepStandbyNames.as_ref().is_some_and(|&first| first != 0) }
}

/// Whether this process's `synchronous_commit` is a role's or a session's, and so hides the
/// database's. That includes the worker, which gets the settings of the bootstrap superuser.
pub fn is_level_personal() -> bool {
    const SQL: &str = "SELECT source OPERATOR(pg_catalog.=) ANY ('{user,database user,client,session}') \
        FROM pg_catalog.pg_settings WHERE name OPERATOR(pg_catalog.=) 'synchronous_commit'";
    super::xact::select(SQL, &[]).unwrap_or(true)
}

/// Whether one of the database's commits that ends at `lsn` would have returned by now. Where a
/// personal level hides the database's, that is taken to be `on`.
pub fn is_confirmed(lsn: Lsn, is_level_personal: bool) -> bool {
    let level = match is_level_personal {
        true => SyncCommitLevel::SYNCHRONOUS_COMMIT_REMOTE_FLUSH,
        // SAFETY: a backend has one thread.
        false => (unsafe { pg_sys::synchronous_commit }) as SyncCommitLevel::Type,
    };
    if level <= SyncCommitLevel::SYNCHRONOUS_COMMIT_LOCAL_FLUSH || !has_synchronous_standbys() {
        return true;
    }
    // No one reads a reservation on the standby, so `remote_apply` needs no more than a flush.
    let mode = if level == SyncCommitLevel::SYNCHRONOUS_COMMIT_REMOTE_WRITE {
        pg_sys::SYNC_REP_WAIT_WRITE
    } else {
        pg_sys::SYNC_REP_WAIT_FLUSH
    };
    let _lock = Held::main(SYNC_REP_LOCK, pg_sys::LWLockMode::LW_SHARED);
    // SAFETY: that lock covers this field.
    unsafe { (*pg_sys::WalSndCtl).lsn[mode as usize] >= lsn.0 }
}
