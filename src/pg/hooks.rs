//! Calls from PostgreSQL at the end of a transaction, or of the process.

use std::ffi::{c_int, c_void};

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, SubTransactionId};

// From `replication/origin.h`, which pgrx does not bind.
unsafe extern "C" {
    static mut replorigin_session_origin: pg_sys::RepOriginId;
    static mut replorigin_session_origin_lsn: pg_sys::XLogRecPtr;
}

/// How a transaction, or a part of it, has ended. Others may have its rows' locks by now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// About to commit or to be prepared. It can still write, and fail.
    Imminent,
    Commit,
    /// Rolled back, or prepared and so out of our sight.
    NoCommit,
    /// This subtransaction rolled back, and all that began after it.
    Rollback(SubTransactionId),
}

/// `ended` must not fail, except at [`End::Imminent`].
pub fn at_transaction_end(ended: fn(End)) {
    unsafe fn call(ended: *mut c_void, end: End) {
        // SAFETY: the argument is the `fn(End)` that was registered.
        unsafe { std::mem::transmute::<*mut c_void, fn(End)>(ended)(end) }
    }
    #[pg_guard]
    unsafe extern "C-unwind" fn transaction(event: pg_sys::XactEvent::Type, ended: *mut c_void) {
        use pg_sys::XactEvent::*;
        let end = match event {
            XACT_EVENT_PRE_COMMIT | XACT_EVENT_PRE_PREPARE => End::Imminent,
            XACT_EVENT_COMMIT => End::Commit,
            XACT_EVENT_ABORT | XACT_EVENT_PREPARE => End::NoCommit,
            _ => return,
        };
        // SAFETY: see `call`.
        unsafe { call(ended, end) }
    }
    #[pg_guard]
    unsafe extern "C-unwind" fn subtransaction(
        event: pg_sys::SubXactEvent::Type,
        id: SubTransactionId,
        _parent: SubTransactionId,
        ended: *mut c_void,
    ) {
        if event == pg_sys::SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
            // SAFETY: see `call`.
            unsafe { call(ended, End::Rollback(id)) }
        }
    }
    // SAFETY: the callbacks are guarded, and the library is never unloaded.
    unsafe {
        pg_sys::RegisterXactCallback(Some(transaction), ended as *mut c_void);
        pg_sys::RegisterSubXactCallback(Some(subtransaction), ended as *mut c_void);
    }
}

/// Calls `leave` as the process exits, with no transaction open but while it can still run one.
/// That is how PostgreSQL drops temporary tables. One of PostgreSQL's own ERRORs there ends `leave`
/// for good, as it is raised as FATAL.
pub fn at_exit(leave: fn()) {
    #[pg_guard]
    unsafe extern "C-unwind" fn exiting(_status: c_int, leave: Datum) {
        // SAFETY: the argument is the `fn()` that was registered. A FATAL error may have left a
        // transaction open, or this process asleep on a condition variable.
        unsafe {
            // In a subscription's worker, our abort or commit would otherwise mark the remote
            // transaction that it was applying as done, and that would never be sent again.
            (replorigin_session_origin, replorigin_session_origin_lsn) = (0, 0);
            pg_sys::ConditionVariableCancelSleep();
            pg_sys::AbortOutOfAnyTransaction();
            // An exit from within logical decoding would leave us looking at the tables' past.
            if pg_sys::HistoricSnapshotActive() {
                pg_sys::TeardownHistoricSnapshot(true);
                pg_sys::InvalidateSystemCaches();
            }
            std::mem::transmute::<usize, fn()>(leave.value())();
        }
    }
    // SAFETY: the callback is guarded, and the library is never unloaded.
    unsafe { pg_sys::before_shmem_exit(Some(exiting), Datum::from(leave as usize)) }
}
