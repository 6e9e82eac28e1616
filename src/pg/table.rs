//! Reads and writes a table the way PostgreSQL treats its catalogs: with a fresh snapshot, and with
//! no planner, privilege check or trigger. No user's code can run here.

use std::ffi::CStr;
use std::ptr;

use pgrx::datum::DatumWithOid;
use pgrx::pg_sys::{self, Datum, LOCKMODE, Oid};
use pgrx::{IntoDatum, PgRelation, PgSqlErrorCode};

use super::tuple::{self, Fields, RowType, Tuple};
use super::value;

const READ: LOCKMODE = pg_sys::AccessShareLock as LOCKMODE;
const WRITE: LOCKMODE = pg_sys::RowExclusiveLock as LOCKMODE;

/// Someone else holds a lock, and we were not to wait for it.
#[derive(Debug, Clone, Copy)]
pub struct Busy;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Wait,
    NoWait,
}

/// A value to look for, in the column with this number.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// In the database's encoding. The column's collation must be "C".
    Text(i16, &'a [u8]),
    Bigint(i16, i64),
    Name(i16, &'a CStr),
    Oid(i16, Oid),
}

pub struct Table {
    relation: pg_sys::Relation,
    /// The lock to give up on closing. A writer's stays until its transaction ends.
    release: LOCKMODE,
}

impl Table {
    /// Opens a table to read it, unless it is gone.
    pub fn read(oid: Oid) -> Option<Self> {
        Self::open(oid, READ, READ)
    }

    /// Opens a table to write it, unless it is gone.
    pub fn write(oid: Oid, patience: Patience) -> Result<Option<Self>, Busy> {
        // SAFETY: any OID can be locked.
        if patience == Patience::NoWait && !unsafe { pg_sys::ConditionalLockRelationOid(oid, WRITE) } {
            return Err(Busy);
        }
        Ok(Self::open(oid, WRITE, pg_sys::NoLock as LOCKMODE))
    }

    /// Opens a table to read it, unless it is gone or that means waiting.
    pub fn peek(oid: Oid) -> Option<Self> {
        // SAFETY: any OID can be locked.
        unsafe { pg_sys::ConditionalLockRelationOid(oid, READ) }
            .then(|| Self::open(oid, pg_sys::NoLock as LOCKMODE, READ))?
    }

    fn open(oid: Oid, lock: LOCKMODE, release: LOCKMODE) -> Option<Self> {
        // SAFETY: the result is null or an open relation.
        let relation = unsafe { pg_sys::try_relation_open(oid, lock) };
        if relation.is_null() { None } else { Some(Self { relation, release }) }
    }

    pub fn oid(&self) -> Oid {
        // SAFETY: the relation is open.
        unsafe { (*self.relation).rd_id }
    }

    pub fn owner(&self) -> Oid {
        // SAFETY: the relation is open.
        unsafe { (*(*self.relation).rd_rel).relowner }
    }

    /// Whether this transaction holds a lock that keeps others from writing.
    pub fn is_locked_by_me(&self) -> bool {
        // SAFETY: the relation is open.
        unsafe { pg_sys::CheckRelationLockedByMe(self.relation, pg_sys::ShareLock as LOCKMODE, true) }
    }

    fn indexes(&self) -> Vec<PgRelation> {
        // SAFETY: the relation is open, and this wrapper does not close it.
        unsafe { PgRelation::from_pg(self.relation) }.indices(READ).collect()
    }

    fn index_on(&self, column: i16) -> Option<Oid> {
        let suits = |index: &PgRelation| {
            // SAFETY: an open index has both catalog rows, and at least one key.
            unsafe {
                let keys = &*index.rd_index;
                (*index.rd_rel).relam == pg_sys::BTREE_AM_OID
                    && keys.indisvalid
                    && keys.indkey.values.as_slice(1) == [column]
            }
        };
        self.indexes().into_iter().find(suits).map(|index| index.oid())
    }

    /// Visits the rows that match `key`, or all rows, as they are committed now or were written by
    /// this transaction.
    pub fn scan(&self, key: Option<Key>, mut visit: impl FnMut(Tuple)) {
        self.copies(key, |copy| {
            visit(copy);
            // SAFETY: `visit` cannot keep the copy.
            unsafe { pg_sys::heap_freetuple(ptr::from_ref(copy.data).cast_mut()) };
        });
    }

    /// The row that matches a unique `key`, in the current memory context.
    pub fn find(&self, key: Key) -> Option<Tuple<'_>> {
        let mut found = None;
        self.copies(Some(key), |copy| found = Some(copy));
        found
    }

    fn copies<'t>(&'t self, key: Option<Key>, mut visit: impl FnMut(Tuple<'t>)) {
        let key = key.map(|key| match key {
            Key::Text(column, text) => (column, pg_sys::F_TEXTEQ, value::text_datum(&[text])),
            Key::Bigint(column, number) => (column, pg_sys::F_INT8EQ, number.into()),
            Key::Oid(column, oid) => (column, pg_sys::F_OIDEQ, oid.into()),
            Key::Name(column, name) => (column, pg_sys::F_NAMEEQ, Datum::from(name.as_ptr())),
        });
        let index = key.and_then(|(column, ..)| self.index_on(column));
        let mut scan_key = pg_sys::ScanKeyData::default();
        // SAFETY: the key outlives the scan. With no snapshot given, each scan takes a new one. The
        // table is a heap, so its slots have buffers, whose lock keeps a header whole while we copy it.
        unsafe {
            if !super::xact::is_parallel() {
                pg_sys::CommandCounterIncrement();
            }
            if let Some((column, equals, argument)) = key {
                pg_sys::ScanKeyInit(
                    &mut scan_key,
                    column,
                    pg_sys::BTEqualStrategyNumber as u16,
                    equals.into(),
                    argument,
                );
            }
            let (index, keys) = (index.unwrap_or(Oid::INVALID), i32::from(key.is_some()));
            let scan = pg_sys::systable_beginscan(
                self.relation,
                index,
                index != Oid::INVALID,
                ptr::null_mut(),
                keys,
                &mut scan_key,
            );
            while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
                let buffer = (*(*scan).slot.cast::<pg_sys::BufferHeapTupleTableSlot>()).buffer;
                pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
                let copy = pg_sys::heap_copytuple(tuple);
                pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
                visit(Tuple::new(&*copy, (*self.relation).rd_att));
            }
            pg_sys::systable_endscan(scan);
        }
    }

    /// Finds the latest version of a row and locks it `FOR NO KEY UPDATE`.
    pub fn lock(&self, key: Key, patience: Patience) -> Result<Option<Tuple<'_>>, Busy> {
        use pg_sys::{LockTupleMode, LockWaitPolicy, TM_Result};
        let policy =
            if patience == Patience::Wait { LockWaitPolicy::LockWaitBlock } else { LockWaitPolicy::LockWaitSkip };
        while let Some(tuple) = self.find(key) {
            let (mut target, mut buffer, mut failure) = (*tuple.data, 0, pg_sys::TM_FailureData::default());
            // SAFETY: the transaction's active snapshot keeps the version that we found from being
            // pruned. The buffer comes back pinned whatever the result.
            let result = unsafe {
                let (command, mode) = (pg_sys::GetCurrentCommandId(true), LockTupleMode::LockTupleNoKeyExclusive);
                let result = pg_sys::heap_lock_tuple(
                    self.relation,
                    &mut target,
                    command,
                    mode,
                    policy,
                    false,
                    &mut buffer,
                    &mut failure,
                );
                pg_sys::ReleaseBuffer(buffer);
                result
            };
            match result {
                TM_Result::TM_Ok => return Ok(Some(tuple)),
                TM_Result::TM_WouldBlock => return Err(Busy),
                _ => super::process::check_interrupts(),
            }
        }
        Ok(None)
    }

    /// Rewrites a row that [`Table::lock`] returned.
    pub fn update(&self, locked: &Tuple, fields: Fields) {
        self.refuse_computed_indexes();
        let (mut place, new) = (locked.data.t_self, locked.with(fields));
        // SAFETY: the new tuple is our own copy, and every index is on plain columns.
        unsafe { pg_sys::CatalogTupleUpdate(self.relation, &mut place, ptr::from_ref(new.data).cast_mut()) }
    }

    pub fn insert(&self, fields: Fields) {
        self.refuse_computed_indexes();
        // SAFETY: the relation is open, and every index is on plain columns.
        unsafe { pg_sys::CatalogTupleInsert(self.relation, tuple::form((*self.relation).rd_att, fields)) }
    }

    pub fn delete(&self, row: &Tuple) {
        let mut place = row.data.t_self;
        // SAFETY: the row was read from this table.
        unsafe { pg_sys::CatalogTupleDelete(self.relation, &mut place) }
    }

    /// Keeping such an index up would take the executor, and could run a user's function.
    fn refuse_computed_indexes(&self) {
        let is_computed = |index: &PgRelation| {
            // SAFETY: the index is open.
            unsafe {
                !(*index.rd_index).indimmediate
                    || (*index.rd_index).indisexclusion
                    || !pg_sys::RelationGetIndexExpressions(index.as_ptr()).is_null()
                    || !pg_sys::RelationGetIndexPredicate(index.as_ptr()).is_null()
            }
        };
        if let Some(index) = self.indexes().into_iter().find(is_computed) {
            pgrx::ereport!(
                ERROR,
                PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED,
                format!(
                    "leaf_id cannot maintain the partial, deferrable, exclusion or expression index {}",
                    super::system::qualified_name(index.oid())
                )
            );
        }
    }

    /// A value of the table's row type, as a query's parameter.
    pub fn row_parameter(&self, fields: Fields) -> DatumWithOid<'_> {
        // SAFETY: the relation is open, and the datum is of the type that goes with it.
        unsafe {
            let row_type = (*(*self.relation).rd_rel).reltype;
            DatumWithOid::new(RowType::of(row_type).datum(fields).into_datum(), row_type)
        }
    }

    /// Tells every backend, at commit, to drop what it has cached about this table.
    pub fn invalidate(oid: Oid) {
        // SAFETY: an unknown OID is an ERROR.
        unsafe { pg_sys::CacheInvalidateRelcacheByRelid(oid) }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: the relation is open, with at least this lock.
            unsafe { pg_sys::relation_close(self.relation, self.release) }
        }
    }
}
