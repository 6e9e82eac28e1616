//! This process, its latch and signals, and background workers.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::time::Duration;

use leaf_core::engine::Process;
use pgrx::bgworkers::{BackgroundWorkerBuilder, DynamicBackgroundWorker};
use pgrx::pg_sys::{self, Oid};

use super::table::{Key, Table};
use super::value;

unsafe extern "C-unwind" {
    // Declared again because a signal handler must be the C function itself, not pgrx's wrapper.
    fn die(signal: c_int);
    fn SignalHandlerForShutdownRequest(signal: c_int);
    fn SignalHandlerForConfigReload(signal: c_int);
    #[cfg_attr(feature = "pg18", link_name = "pqsignal_be")]
    fn pqsignal(signal: u32, handler: unsafe extern "C-unwind" fn(c_int));
}

pub fn me() -> Process {
    // SAFETY: it is set once, at process start.
    Process(unsafe { pg_sys::MyProcPid })
}

pub fn database() -> Oid {
    // SAFETY: it is set once, on connecting.
    unsafe { pg_sys::MyDatabaseId }
}

pub fn database_exists(database: Oid) -> bool {
    // SAFETY: any OID is a valid argument.
    !unsafe { pg_sys::get_database_name(database) }.is_null()
}

/// Whether this process applies a subscription's changes.
pub fn is_subscriber() -> bool {
    // SAFETY: it takes no arguments.
    unsafe { pg_sys::IsLogicalWorker() }
}

/// Whether changes come from replication, PostgreSQL's own or a tool's.
pub fn is_replica_session() -> bool {
    // SAFETY: a backend has one thread.
    unsafe { pg_sys::SessionReplicationRole == pg_sys::SESSION_REPLICATION_ROLE_REPLICA as i32 }
}

pub fn check_interrupts() {
    pg_sys::check_for_interrupts!();
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: the buffer has N bytes.
    if !unsafe { pg_sys::pg_strong_random(bytes.as_mut_ptr().cast(), N) } {
        pgrx::error!("could not generate random values");
    }
    bytes
}

/// Does `work` with these defaults for libpq, where the server's environment sets none.
pub fn with_environment<T>(defaults: &[(&str, &str)], work: impl FnOnce() -> T) -> T {
    struct Unset<'a>(&'a str);
    impl Drop for Unset<'_> {
        fn drop(&mut self) {
            // SAFETY: a backend has one thread.
            unsafe { std::env::remove_var(self.0) }
        }
    }
    let missing = defaults.iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let _set: Vec<Unset> = missing
        .map(|(name, value)| {
            // SAFETY: a backend has one thread.
            unsafe { std::env::set_var(name, value) };
            Unset(name)
        })
        .collect();
    work()
}

/// What `pg_stat_activity` shows for a wait. Before PostgreSQL 17 they all show as `Extension`.
#[derive(Debug, Clone, Copy)]
pub enum WaitEvent {
    Segment,
    Pacing,
    Standby,
    WorkerMain,
}

impl WaitEvent {
    #[cfg(any(feature = "pg15", feature = "pg16"))]
    pub(super) const fn code(self) -> u32 {
        pg_sys::PG_WAIT_EXTENSION
    }

    #[cfg(any(feature = "pg17", feature = "pg18"))]
    pub(super) fn code(self) -> u32 {
        let name = match self {
            Self::Segment => c"LeafIdSegment",
            Self::Pacing => c"LeafIdPacing",
            Self::Standby => c"LeafIdStandby",
            Self::WorkerMain => c"LeafIdWorkerMain",
        };
        // SAFETY: the name is a C string. A name that is known gets its old code again.
        unsafe { pg_sys::WaitEventExtensionNew(name.as_ptr()) }
    }
}

/// Rounded up, so that no wait ends early.
pub(super) fn whole_millis(duration: Duration) -> i32 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX)
}

/// Sleeps until the latch is set or for `timeout`. It can be cancelled.
pub fn sleep(timeout: Duration, event: WaitEvent) {
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    // SAFETY: the latch is our own.
    unsafe {
        pg_sys::WaitLatch(pg_sys::MyLatch, events as i32, whole_millis(timeout).into(), event.code());
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
    check_interrupts();
}

/// Sets another process's latch, if it still runs.
pub fn wake(process: Process) {
    // SAFETY: a PGPROC is never freed. If it has just changed hands, a stranger wakes in vain.
    unsafe {
        if let Some(process) = pg_sys::BackendPidGetProc(process.0).as_mut() {
            pg_sys::SetLatch(&mut process.procLatch);
        }
    }
}

/// Exports `$main(database, argument)` as the entry point `$name` of a background worker, which is
/// connected to its database by then.
macro_rules! worker_function {
    ($name:ident = $main:path) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $name(database: pgrx::pg_sys::Datum) {
            // SAFETY: only the postmaster's child calls this, with nothing to drop above it.
            unsafe { pgrx::pg_sys::panic::pgrx_extern_c_guard(|| $main($crate::pg::process::connect(database))) }
        }
    };
}
pub(crate) use worker_function;

/// Starts a worker in this database, unless `max_worker_processes` are running.
pub fn launch(kind: &str, function: &str, argument: &str) -> Option<DynamicBackgroundWorker> {
    BackgroundWorkerBuilder::new(&format!("{kind} for database {}", database().to_u32()))
        .set_type(kind)
        .set_library("leaf_id")
        .set_function(function)
        .set_argument(Some(database().into()))
        .set_extra(argument)
        .set_notify_pid(me().0)
        .enable_spi_access()
        .load_dynamic()
        .ok()
}

/// Connects a new worker, and returns the argument that it was launched with.
pub fn connect(database: pg_sys::Datum) -> &'static str {
    // SAFETY: this is the start-up sequence of a background worker, and `bgw_extra` is a C string.
    let argument = unsafe {
        pqsignal(pg_sys::SIGTERM, die);
        pqsignal(pg_sys::SIGHUP, SignalHandlerForConfigReload);
        pg_sys::BackgroundWorkerUnblockSignals();
        let database = Oid::from(database.value() as u32);
        pg_sys::BackgroundWorkerInitializeConnectionByOid(database, Oid::INVALID, pg_sys::BGWORKER_BYPASS_ALLOWCONN);
        CStr::from_ptr((*pg_sys::MyBgworkerEntry).bgw_extra.as_ptr())
    };
    // The database's own defaults must neither steer nor stop the worker.
    let overrides = [
        (c"search_path", c"pg_catalog, pg_temp"),
        (c"lock_timeout", c"0"),
        (c"exit_on_error", c"off"),
        #[cfg(any(feature = "pg17", feature = "pg18"))]
        (c"transaction_timeout", c"0"),
    ];
    for (name, value) in overrides {
        // SAFETY: both are C strings.
        unsafe {
            pg_sys::SetConfigOption(
                name.as_ptr(),
                value.as_ptr(),
                pg_sys::GucContext::PGC_SUSET,
                pg_sys::GucSource::PGC_S_OVERRIDE,
            )
        };
    }
    submit_to_owner();
    argument.to_str().unwrap_or_default()
}

/// Lets the database's owner and `pg_signal_backend` end this worker. Only a superuser may signal a
/// process that has no role, which would also make the owner's DROP DATABASE ... WITH (FORCE) fail.
/// The role gives the worker no rights: PostgreSQL consults this field only for signals and counts.
fn submit_to_owner() {
    let owner = super::xact::run(|| {
        let databases = Table::read(pg_sys::DatabaseRelationId)?;
        let row = databases.find(Key::Oid(pg_sys::Anum_pg_database_oid as i16, database()))?;
        let owner = row.columns().skip(pg_sys::Anum_pg_database_datdba as usize - 1).read::<Oid>();
        // SAFETY: any OID is a valid argument.
        owner.filter(|&owner| !unsafe { pg_sys::superuser_arg(owner) })
    });
    // SAFETY: a process sets this field of its own PGPROC without a lock.
    unsafe { (*pg_sys::MyProc).roleId = owner.ok().flatten().unwrap_or(pg_sys::ROLE_PG_SIGNAL_BACKEND.into()) }
}

/// From now on, SIGTERM only makes [`keep_running`] false.
pub fn defer_termination() {
    // SAFETY: the handler is PostgreSQL's own.
    unsafe { pqsignal(pg_sys::SIGTERM, SignalHandlerForShutdownRequest) }
}

/// Acts on a worker's signals.
pub fn keep_running() -> bool {
    // SAFETY: signal handlers set these flags, hence the volatile access.
    unsafe {
        if ptr::read_volatile(&raw const pg_sys::ConfigReloadPending) != 0 {
            ptr::write_volatile(&raw mut pg_sys::ConfigReloadPending, 0);
            pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP);
        }
        ptr::read_volatile(&raw const pg_sys::ShutdownRequestPending) == 0
    }
}

/// Whether someone waits to drop, rename, move or copy this database, which they cannot do while
/// we are connected. Each of them holds a lock on it that conflicts with this one.
pub fn database_is_wanted() -> bool {
    let tag = pg_sys::LOCKTAG {
        locktag_field2: pg_sys::DatabaseRelationId.to_u32(),
        locktag_field3: database().to_u32(),
        locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
        locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        ..Default::default()
    };
    let mode = pg_sys::RowExclusiveLock as pg_sys::LOCKMODE;
    // SAFETY: a session lock needs no transaction, and is released at once.
    unsafe {
        let taken = pg_sys::LockAcquire(&tag, mode, true, true) == pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL;
        if !taken {
            pg_sys::LockRelease(&tag, mode, true);
        }
        taken
    }
}

/// Shows a worker's `activity`, or that it is idle, in `pg_stat_activity`.
pub fn report_activity(activity: Option<&str>) {
    use pg_sys::BackendState::{STATE_IDLE, STATE_RUNNING};
    let text = activity.map(value::c_string);
    let text: *const c_char = text.as_deref().map_or(ptr::null(), CStr::as_ptr);
    // SAFETY: the text is null or a C string.
    unsafe { pg_sys::pgstat_report_activity(if activity.is_some() { STATE_RUNNING } else { STATE_IDLE }, text) }
}

/// Sends table statistics on, without which autovacuum would not see a worker's updates.
pub fn flush_statistics() {
    // SAFETY: workers call this between transactions.
    unsafe { pg_sys::pgstat_report_stat(false) };
}
