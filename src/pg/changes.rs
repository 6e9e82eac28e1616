//! Counts of what could outdate a backend's handles: changes to the catalogs, and resets of the session.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use once_cell::sync::Lazy;
use pgrx::pg_sys::{self, Datum, Oid};
use smallvec::SmallVec;

use super::Local;

/// Counts the changes that could outdate what a backend has cached.
static CHANGES: AtomicU64 = AtomicU64::new(0);
static DISCARDS: AtomicU64 = AtomicU64::new(0);
/// Counts those that concern only one topic.
static TOPIC_CHANGES: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
/// The table whose invalidation is such a change, or 0 once it has been invalidated.
static WATCHED: AtomicU32 = AtomicU32::new(0);

/// The topics that an invalidation of each of these sequences counts for.
static SEQUENCES: Lazy<Local<HashMap<Oid, SmallVec<[Topic; 2]>>>> = Lazy::new(|| Local::new(HashMap::default()));

/// Rises whenever the watched table, a role, the database's owner or a setting of ours changes, and with each
/// of the [`discards`].
#[inline(always)]
pub fn count() -> u64 {
    CHANGES.load(Relaxed)
}

pub fn note() {
    CHANGES.fetch_add(1, Relaxed);
}

/// One of 256 subjects that an invalidation can have. It travels as the OID of a relation, at the end of
/// their range. Should a relation have that OID, its cache entry is dropped for nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Topic(pub u8);

impl Topic {
    const FIRST_OID: u32 = u32::MAX - 255;

    /// Rises when this backend hears of a change.
    pub fn changes(self) -> &'static AtomicU64 {
        &TOPIC_CHANGES[usize::from(self.0)]
    }

    fn note(self) {
        self.changes().fetch_add(1, Relaxed);
    }

    /// Tells this backend of a change at the end of the command, and the others and the standbys at commit.
    pub fn invalidate(self) {
        #[repr(C)]
        #[derive(Default)]
        struct Row(pg_sys::HeapTupleHeaderData, pg_sys::FormData_pg_class);
        let mut row = Row::default();
        (row.0.t_hoff, row.1.oid) = (offset_of!(Row, 1) as u8, (Self::FIRST_OID + u32::from(self.0)).into());
        let mut tuple = pg_sys::HeapTupleData { t_data: (&raw mut row).cast(), ..Default::default() };
        // SAFETY: it reads only the OID, and whether the relation is shared.
        unsafe { pg_sys::CacheInvalidateRelcacheByTuple(&mut tuple) }
    }
}

/// The watched table. After each change to it, `find` is asked again.
pub fn watched_table(find: impl FnOnce() -> Option<Oid>) -> Option<Oid> {
    if WATCHED.load(Relaxed) == 0 {
        WATCHED.store(find()?.to_u32(), Relaxed);
    }
    Some(WATCHED.load(Relaxed).into())
}

/// From now on, counts each invalidation of a sequence as a change to `topic`.
pub fn watch_sequence(sequence: Oid, topic: Topic) {
    let mut sequences = SEQUENCES.borrow_mut();
    let topics = sequences.entry(sequence).or_default();
    topics.extend((!topics.contains(&topic)).then_some(topic));
}

pub fn watch_catalogs() {
    extern "C-unwind" fn relation_changed(_: Datum, relation: Oid) {
        if relation == Oid::INVALID || relation.to_u32() == WATCHED.load(Relaxed) {
            WATCHED.store(0, Relaxed);
            note();
        } else if let Some(topics) = SEQUENCES.borrow().get(&relation) {
            topics.iter().for_each(|topic| topic.note());
        } else if let Some(topic) = relation.to_u32().checked_sub(Topic::FIRST_OID) {
            Topic(topic as u8).note();
        }
    }
    extern "C-unwind" fn catalog_changed(_: Datum, _: c_int, _: u32) {
        note();
    }
    use pg_sys::SysCacheIdentifier::{AUTHMEMROLEMEM, AUTHOID, DATABASEOID};
    // SAFETY: the callbacks cannot fail, and the library is never unloaded.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(relation_changed), Datum::null());
        for cache in [AUTHOID, AUTHMEMROLEMEM, DATABASEOID] {
            pg_sys::CacheRegisterSyscacheCallback(cache as c_int, Some(catalog_changed), Datum::null());
        }
    }
}

/// How often this session has run `DISCARD ALL` or `DISCARD SEQUENCES`.
pub fn discards() -> u64 {
    DISCARDS.load(Relaxed)
}

pub fn watch_discards() {
    use pg_sys::DiscardMode::{DISCARD_ALL, DISCARD_SEQUENCES};
    static NEXT: Local<pg_sys::ProcessUtility_hook_type> = Local::new(None);

    // Declared again to skip pgrx's guard, which would strip every statement's error of its position
    // and constraint name.
    unsafe extern "C-unwind" {
        fn standard_ProcessUtility(
            plan: *mut pg_sys::PlannedStmt,
            text: *const c_char,
            is_shared: bool,
            context: pg_sys::ProcessUtilityContext::Type,
            parameters: pg_sys::ParamListInfo,
            environment: *mut pg_sys::QueryEnvironment,
            receiver: *mut pg_sys::DestReceiver,
            completion: *mut pg_sys::QueryCompletion,
        );
    }
    unsafe extern "C-unwind" fn utility(
        plan: *mut pg_sys::PlannedStmt,
        text: *const c_char,
        is_shared: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        parameters: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    ) {
        let next = NEXT.borrow().unwrap_or(standard_ProcessUtility);
        // SAFETY: the node is tested before it is cast. This frame has nothing to drop, so an ERROR
        // may jump over it.
        unsafe {
            let statement = (*plan).utilityStmt;
            let discards = pgrx::is_a(statement, pg_sys::NodeTag::T_DiscardStmt)
                && matches!((*statement.cast::<pg_sys::DiscardStmt>()).target, DISCARD_ALL | DISCARD_SEQUENCES);
            next(plan, text, is_shared, context, parameters, environment, receiver, completion);
            if discards {
                DISCARDS.fetch_add(1, Relaxed);
                note();
            }
        }
    }
    // SAFETY: a backend has one thread, and the library is never unloaded.
    *NEXT.borrow_mut() = unsafe { std::ptr::replace(&raw mut pg_sys::ProcessUtility_hook, Some(utility)) };
}
