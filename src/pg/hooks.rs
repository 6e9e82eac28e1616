//! Calls from PostgreSQL: at the end of a transaction or the process, and when a catalog or a
//! setting changes.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use pgrx::pg_sys::{self, Datum, Oid, SubTransactionId};
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_guard};

use super::value;
use super::zone::Zone;

// From `replication/origin.h`, which pgrx does not bind.
unsafe extern "C" {
    static mut replorigin_session_origin: pg_sys::RepOriginId;
    static mut replorigin_session_origin_lsn: pg_sys::XLogRecPtr;
}

/// Counts the changes that could outdate what a backend has cached.
static CHANGES: AtomicU64 = AtomicU64::new(0);
/// The table whose invalidation is such a change, or 0 once it has been invalidated.
static WATCHED: AtomicU32 = AtomicU32::new(0);

/// Rises whenever the watched table, a role, the database's owner or a watched setting changes.
#[inline(always)]
pub fn changes() -> u64 {
    CHANGES.load(Relaxed)
}

/// The watched table. After each change to it, `find` is asked again.
pub fn watched_table(find: impl FnOnce() -> Option<Oid>) -> Option<Oid> {
    if WATCHED.load(Relaxed) == 0 {
        WATCHED.store(find()?.to_u32(), Relaxed);
    }
    Some(WATCHED.load(Relaxed).into())
}

pub fn watch_catalogs() {
    extern "C-unwind" fn relation_changed(_: Datum, relation: Oid) {
        if relation == Oid::INVALID || relation.to_u32() == WATCHED.load(Relaxed) {
            WATCHED.store(0, Relaxed);
            CHANGES.fetch_add(1, Relaxed);
        }
    }
    extern "C-unwind" fn catalog_changed(_: Datum, _: c_int, _: u32) {
        CHANGES.fetch_add(1, Relaxed);
    }
    use pg_sys::SysCacheIdentifier::{AUTHMEMROLEMEM, AUTHOID, DATABASEOID};
    // SAFETY: the callbacks only touch atomics, and the library is never unloaded.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(relation_changed), Datum::null());
        for cache in [AUTHOID, AUTHMEMROLEMEM, DATABASEOID] {
            pg_sys::CacheRegisterSyscacheCallback(cache as c_int, Some(catalog_changed), Datum::null());
        }
    }
}

/// How a transaction, or a part of it, has ended. Its locks are still held.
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
/// That is how PostgreSQL drops temporary tables.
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
            std::mem::transmute::<usize, fn()>(leave.value())();
        }
    }
    // SAFETY: the callback is guarded, and the library is never unloaded.
    unsafe { pg_sys::before_shmem_exit(Some(exiting), Datum::from(leave as usize)) }
}

extern "C-unwind" fn setting_changed<T>(_value: T, _extra: *mut c_void) {
    CHANGES.fetch_add(1, Relaxed);
}

pub type TextSetting = GucSetting<Option<CString>>;

/// Defines a watched setting for superusers, from -1 up.
pub fn define_number(name: &'static CStr, about: &'static CStr, setting: &'static GucSetting<i32>) {
    let (context, flags) = (GucContext::Suset, GucFlags::default());
    // SAFETY: the hook cannot fail.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            -1,
            i32::MAX,
            context,
            flags,
            None,
            Some(setting_changed),
            None,
        )
    }
}

fn define_string(
    name: &'static CStr,
    about: &'static CStr,
    setting: &'static TextSetting,
    context: GucContext,
    check: pg_sys::GucStringCheckHook,
) {
    let flags = GucFlags::default();
    // SAFETY: the one check that we pass is guarded, and the other hook cannot fail.
    unsafe {
        GucRegistry::define_string_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            context,
            flags,
            check,
            Some(setting_changed),
            None,
        )
    }
}

/// Defines a watched setting for superusers.
pub fn define_text(name: &'static CStr, about: &'static CStr, setting: &'static TextSetting) {
    define_string(name, about, setting, GucContext::Suset, None);
}

/// Defines a watched setting that names a time zone.
pub fn define_zone(name: &'static CStr, about: &'static CStr, setting: &'static TextSetting) {
    #[pg_guard]
    unsafe extern "C-unwind" fn check(
        name: *mut *mut c_char,
        _extra: *mut *mut c_void,
        _source: pg_sys::GucSource::Type,
    ) -> bool {
        // SAFETY: the value is a C string, and PostgreSQL expects a hint in its own memory.
        unsafe {
            let Err(invalid) = Zone::named(&CStr::from_ptr(*name).to_string_lossy()) else { return true };
            pg_sys::GUC_check_errhint_string =
                pg_sys::pstrdup(value::c_string(&invalid.hint.unwrap_or_default()).as_ptr());
        }
        false
    }
    define_string(name, about, setting, GucContext::Userset, Some(check));
}

/// Makes a misspelt setting under `prefix` an error.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: the prefix is a C string, which PostgreSQL copies.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}
