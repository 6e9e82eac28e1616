//! Reads and writes a table the way PostgreSQL treats its catalogs: with a fresh snapshot, and with
//! no planner, privilege check or trigger. No user's code can run here.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::ops::ControlFlow;
use std::{ptr, slice};

use pgrx::datum::DatumWithOid;
use pgrx::pg_sys::{self, Datum, LOCKMODE, Oid, TransactionId};
use pgrx::{PgRelation, PgSqlErrorCode, PgTupleDesc};
use smallvec::SmallVec;

use super::lock::Brief;
use super::tuple::{self, Fields, Tuple};
use super::{names, value, xact};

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

/// A value to look for, in the column with this name.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// In the database's encoding. The column's collation must be "C".
    Text(&'static str, &'a [u8]),
    Bytes(&'static str, &'a [u8]),
    Bigint(&'static str, i64),
    Date(&'static str, i32),
    Name(&'static str, &'a CStr),
    Oid(&'static str, Oid),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    Now,
    EveryVersion,
}

pub struct Table {
    relation: pg_sys::Relation,
    /// The lock to give up on closing. A writer's stays until its transaction ends.
    release: LOCKMODE,
    /// Each is opened only when it is reached. That is a large part of a connection's first draw.
    indexes: OnceCell<Vec<(Oid, OnceCell<PgRelation>)>>,
}

impl Table {
    /// Opens a table to read it, unless it is gone.
    pub fn read(oid: Oid) -> Option<Self> {
        Self::open(oid, READ, READ)
    }

    /// Opens a table to write it, unless it is gone.
    pub fn write(oid: Oid, patience: Patience) -> Result<Option<Self>, Busy> {
        // SAFETY: any OID can be locked.
        let is_free = |oid| patience == Patience::Wait || unsafe { pg_sys::ConditionalLockRelationOid(oid, WRITE) };
        if !is_free(oid) {
            return Err(Busy);
        }
        match Self::open(oid, WRITE, pg_sys::NoLock as LOCKMODE) {
            // ALTER INDEX locks an index and not its table.
            Some(table) if !table.listed_indexes().iter().all(|&(index, _)| is_free(index)) => Err(Busy),
            table => Ok(table),
        }
    }

    /// Waits until no other transaction writes to the table, and keeps them out until this one ends.
    pub fn exclude_writers(&self) {
        // SAFETY: the relation is open.
        unsafe { pg_sys::LockRelation(self.relation, pg_sys::ShareRowExclusiveLock as LOCKMODE) }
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
        if relation.is_null() { None } else { Some(Self { relation, release, indexes: OnceCell::new() }) }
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

    fn listed_indexes(&self) -> &[(Oid, OnceCell<PgRelation>)] {
        // SAFETY: the relation is open, and the result is our own list of OIDs, or null for an empty one.
        self.indexes.get_or_init(|| unsafe {
            let list = pg_sys::RelationGetIndexList(self.relation).as_ref();
            let cells = list.map_or(&[][..], |list| slice::from_raw_parts(list.elements, list.length as usize));
            cells.iter().map(|cell| (cell.oid_value, OnceCell::new())).collect()
        })
    }

    fn indexes(&self) -> impl Iterator<Item = &PgRelation> {
        // SAFETY: our lock on the table keeps its indexes from being dropped.
        self.listed_indexes()
            .iter()
            .map(|(oid, open)| open.get_or_init(|| unsafe { PgRelation::with_lock(*oid, READ) }))
    }

    fn description(&self) -> PgTupleDesc<'_> {
        // SAFETY: the relation is open.
        unsafe { PgTupleDesc::from_pg_unchecked((*self.relation).rd_att) }
    }

    /// An index that finds every row by these columns, and that compares as our scan keys do: with
    /// PostgreSQL's own operators, and in the "C" collation.
    fn index_on(&self, keys: &[pg_sys::ScanKeyData]) -> Option<Oid> {
        let suits = |index: &&PgRelation| {
            // SAFETY: an open index has both catalog rows, and these arrays have an entry for each key column.
            unsafe {
                let form = &*index.rd_index;
                let matches = |(at, key): (usize, &pg_sys::ScanKeyData)| {
                    form.indkey.values.as_slice(at + 1)[at] == key.sk_attno
                        && (*index.rd_opfamily.add(at)).to_u32() < pg_sys::FirstNormalObjectId
                        && [Oid::INVALID, pg_sys::C_COLLATION_OID].contains(&*index.rd_indcollation.add(at))
                };
                (*index.rd_rel).relam == pg_sys::BTREE_AM_OID
                    && form.indisvalid
                    && keys.len() <= form.indnkeyatts as usize
                    && keys.iter().enumerate().all(matches)
                    && pg_sys::RelationGetIndexPredicate(index.as_ptr()).is_null()
            }
        };
        (!keys.is_empty()).then(|| self.indexes().find(suits))?.map(|index| index.oid())
    }

    fn scan_key(&self, key: &Key) -> pg_sys::ScanKeyData {
        let (name, equals, argument) = match *key {
            Key::Text(column, text) => (column, pg_sys::F_TEXTEQ, value::text_datum(&[text])),
            Key::Bytes(column, bytes) => (column, pg_sys::F_BYTEAEQ, value::text_datum(&[bytes])),
            Key::Bigint(column, number) => (column, pg_sys::F_INT8EQ, number.into()),
            Key::Date(column, day) => (column, pg_sys::F_DATE_EQ, day.into()),
            Key::Oid(column, oid) => (column, pg_sys::F_OIDEQ, oid.into()),
            Key::Name(column, name) => (column, pg_sys::F_NAMEEQ, Datum::from(name.as_ptr())),
        };
        let (mut scan_key, column) =
            (pg_sys::ScanKeyData::default(), tuple::find_column(&self.description(), name, 0).1.attnum);
        // SAFETY: the function is one of PostgreSQL's own, and takes an argument of this type.
        unsafe {
            pg_sys::ScanKeyInit(&mut scan_key, column, pg_sys::BTEqualStrategyNumber as u16, equals.into(), argument)
        };
        scan_key
    }

    /// Visits the rows that match all of `key`, as they are committed now or were written by
    /// this transaction.
    pub fn scan(&self, key: &[Key], mut visit: impl FnMut(Tuple)) {
        self.scan_until(key, |row| {
            visit(row);
            ControlFlow::Continue(())
        });
    }

    /// The same, until `visit` breaks.
    pub fn scan_until(&self, key: &[Key], mut visit: impl FnMut(Tuple) -> ControlFlow<()>) {
        self.copies(key, Sight::Now, |copy| {
            let flow = visit(copy);
            // SAFETY: `visit` cannot keep the copy.
            unsafe { pg_sys::heap_freetuple(ptr::from_ref(copy.data).cast_mut()) };
            flow
        });
    }

    /// The row that matches a unique `key`, in the current memory context.
    pub fn find(&self, key: &[Key]) -> Option<Tuple<'_>> {
        let mut found = None;
        self.copies(key, Sight::Now, |copy| {
            found = Some(copy);
            ControlFlow::Break(())
        });
        found
    }

    /// In a SERIALIZABLE transaction, a scan with an MVCC snapshot would take predicate locks, and fail it
    /// over a neighbouring row. So there this scans every version, and applies the snapshot itself.
    fn copies<'t>(&'t self, key: &[Key], sight: Sight, mut visit: impl FnMut(Tuple<'t>) -> ControlFlow<()>) {
        let mut keys: SmallVec<[_; 3]> = key.iter().map(|key| self.scan_key(key)).collect();
        let index = self.index_on(&keys);
        // SAFETY: the keys outlive the scan, and the registered snapshot keeps what it sees from being
        // pruned. The table is a heap, so its slots have buffers, whose lock keeps a header whole while
        // we test and copy it.
        unsafe {
            if !xact::is_parallel() {
                pg_sys::CommandCounterIncrement();
            }
            let snapshot = pg_sys::RegisterSnapshot(pg_sys::GetCatalogSnapshot(self.oid()));
            let scans_all = sight == Sight::EveryVersion || pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32;
            let scan = pg_sys::systable_beginscan(
                self.relation,
                index.unwrap_or(Oid::INVALID),
                index.is_some(),
                if scans_all { &raw mut pg_sys::SnapshotAnyData } else { snapshot },
                keys.len() as i32,
                keys.as_mut_ptr(),
            );
            while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
                let buffer = (*(*scan).slot.cast::<pg_sys::BufferHeapTupleTableSlot>()).buffer;
                pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
                let is_seen =
                    sight == Sight::EveryVersion || pg_sys::HeapTupleSatisfiesVisibility(tuple, snapshot, buffer);
                let copy = is_seen.then(|| pg_sys::heap_copytuple(tuple));
                pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
                if copy.is_some_and(|copy| visit(Tuple::new(&*copy, (*self.relation).rd_att)).is_break()) {
                    break;
                }
            }
            pg_sys::systable_endscan(scan);
            pg_sys::UnregisterSnapshot(snapshot);
        }
    }

    /// Inserts a row unless one has its unique `key`, without the error that a race would end in.
    /// The error is a transaction that is inserting one.
    pub fn insert_if_absent(&self, key: &[Key], fields: Fields) -> Result<bool, TransactionId> {
        let _one_at_a_time = Brief::take(self.oid());
        let (mut has_versions, mut writer) = (false, None);
        self.copies(key, Sight::EveryVersion, |copy| {
            // SAFETY: both accept any XID that a row bears.
            let is_running = |&xid: &TransactionId| unsafe {
                !pg_sys::TransactionIdIsCurrentTransactionId(xid) && pg_sys::TransactionIdIsInProgress(xid)
            };
            (has_versions, writer) = (true, writer.or(Some(copy.xmin()).filter(is_running)));
            ControlFlow::Continue(())
        });
        // In this order, a writer that commits in between is seen by one or the other.
        writer.map_or(Ok(()), Err)?;
        let is_absent = !has_versions || self.find(key).is_none();
        if is_absent {
            self.insert(fields);
        }
        Ok(is_absent)
    }

    /// Finds the latest version of a row and locks it `FOR NO KEY UPDATE`.
    pub fn lock(&self, key: &[Key], patience: Patience) -> Result<Option<Tuple<'_>>, Busy> {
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
        let is_computed = |index: &&PgRelation| {
            // SAFETY: the index is open.
            unsafe {
                !(*index.rd_index).indimmediate
                    || (*index.rd_index).indisexclusion
                    || !pg_sys::RelationGetIndexExpressions(index.as_ptr()).is_null()
                    || !pg_sys::RelationGetIndexPredicate(index.as_ptr()).is_null()
            }
        };
        if let Some(index) = self.indexes().find(is_computed) {
            pgrx::ereport!(
                ERROR,
                PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED,
                format!(
                    "leaf_id cannot maintain the partial, deferrable, exclusion or expression index {}",
                    names::of_relation(index.oid()).unwrap_or_default()
                )
            );
        }
    }

    /// `fields` as a query's parameters, each of its column's type.
    pub fn parameters(&self, fields: Fields) -> Vec<DatumWithOid<'_>> {
        let (description, mut likely) = (self.description(), 0);
        let typed = |&(name, value): &(&str, Option<Datum>)| {
            let (column, attribute) = tuple::find_column(&description, name, likely);
            likely = column + 1;
            // SAFETY: each of `fields` is of its column's type.
            unsafe { DatumWithOid::new(value, attribute.atttypid) }
        };
        fields.iter().map(typed).collect()
    }

    /// Tells every backend, at commit, to drop what it has cached about this table.
    pub fn invalidate(oid: Oid) {
        // SAFETY: an unknown OID is an ERROR.
        unsafe { pg_sys::CacheInvalidateRelcacheByRelid(oid) }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let indexes = self.indexes.take();
        if std::thread::panicking() {
            indexes.into_iter().flatten().for_each(std::mem::forget);
        } else {
            drop(indexes);
            // SAFETY: the relation is open, with at least this lock.
            unsafe { pg_sys::relation_close(self.relation, self.release) }
        }
    }
}
