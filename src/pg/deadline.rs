//! A limit on any wait.

use std::ffi::c_int;
use std::panic::AssertUnwindSafe;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use once_cell::sync::Lazy;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary as guarded;
use pgrx::{PgSqlErrorCode, PgTryBuilder, pg_sys};

use super::process::whole_millis;

const STATEMENT_TIMEOUT: c_int = 3;
/// Any ID from `USER_TIMEOUT` up asks for a new one.
const USER_TIMEOUT: c_int = c_int::MAX;

// From `utils/timeout.h`, which pgrx does not bind.
unsafe extern "C-unwind" {
    fn RegisterTimeout(id: c_int, handler: extern "C-unwind" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, millis: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    safe fn get_timeout_active(id: c_int) -> bool;
}

static EXPIRED: AtomicBool = AtomicBool::new(false);

// SAFETY: running out of timeouts is FATAL, and the handler is fit for a signal.
static TIMEOUT: Lazy<c_int> = Lazy::new(|| unsafe { guarded(|| RegisterTimeout(USER_TIMEOUT, expire)) });

/// Cancels the query. PostgreSQL's SIGALRM handler calls this, and sets the latch.
extern "C-unwind" fn expire() {
    EXPIRED.store(true, SeqCst);
    // SAFETY: these flags are made for signal handlers.
    unsafe {
        ptr::write_volatile(&raw mut pg_sys::QueryCancelPending, 1);
        ptr::write_volatile(&raw mut pg_sys::InterruptPending, 1);
    }
}

/// The work was cut short by an ERROR that has been caught. The caller must raise another.
pub struct Expired;

/// Does `work`, but cancels it at `deadline`. Calls must not nest.
pub fn until<T>(deadline: Instant, work: impl FnOnce() -> T) -> Result<T, Expired> {
    let timeout = *TIMEOUT;
    EXPIRED.store(false, SeqCst);
    // All cancels share one flag. If the statement's own timeout has fired too, the cancel is that one's.
    let is_timed = get_timeout_active(STATEMENT_TIMEOUT);
    let is_ours = || EXPIRED.load(SeqCst) && get_timeout_active(STATEMENT_TIMEOUT) == is_timed;
    // SAFETY: the timeout is registered.
    unsafe {
        guarded(|| {
            enable_timeout_after(timeout, whole_millis(deadline.saturating_duration_since(Instant::now())).max(1))
        })
    };
    PgTryBuilder::new(AssertUnwindSafe(|| Ok(work())))
        .catch_when(
            PgSqlErrorCode::ERRCODE_QUERY_CANCELED,
            |error| if is_ours() { Err(Expired) } else { error.rethrow() },
        )
        // SAFETY: the timeout is registered, and disabling it cannot fail. It may have fired after
        // the work ended, and its cancel must not hit later work.
        .finally(|| unsafe {
            disable_timeout(timeout, false);
            if is_ours() {
                ptr::write_volatile(&raw mut pg_sys::QueryCancelPending, 0);
            }
        })
        .execute()
}
