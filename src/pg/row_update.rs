//! Setting one column of a user's row from a deferred trigger, as a foreign key's actions do: by SQL, so
//! that constraints, indexes and triggers apply, and as the table's owner.

use std::ffi::CString;
use std::ptr;

use foldhash::HashMap;
use once_cell::sync::Lazy;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary as guarded;
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::spi::quote_identifier;

use super::cell::Cell;
use super::trigger::Fired;
use super::tuple::{Column, Tuple};
use super::{Local, names, role, value};

/// Each statement's plan, by its text and its column's type. PostgreSQL plans it anew when that is due.
static PLANS: Lazy<Local<HashMap<(CString, Oid), pg_sys::SPIPlanPtr>>> = Lazy::new(|| Local::new(HashMap::default()));

impl<'a> Fired<'a> {
    /// Takes the lock that setting `column` will need on the row that is about to be updated. If a foreign
    /// key could refer to that column, it is a stronger one than the update has.
    pub fn lock_to_set(&self, column: Column) {
        use pg_sys::{
            IndexAttrBitmapKind::INDEX_ATTR_BITMAP_KEY, LockTupleMode::LockTupleExclusive,
            LockWaitPolicy::LockWaitBlock,
        };
        let (relation, Some(old)) = (ptr::from_ref(self.relation).cast_mut(), self.old) else { return };
        // SAFETY: the relation is open. PostgreSQL has locked the row for the trigger, so no one can have updated it.
        unsafe {
            let keys = pg_sys::RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_KEY);
            if pg_sys::bms_is_member(i32::from(column.number) - pg_sys::FirstLowInvalidHeapAttributeNumber, keys) {
                let (slot, command) =
                    (pg_sys::table_slot_create(relation, ptr::null_mut()), pg_sys::GetCurrentCommandId(true));
                let (mut place, snapshot, mut failure) =
                    (old.data.t_self, pg_sys::GetActiveSnapshot(), Default::default());
                (*self.relation.rd_tableam).tuple_lock.inspect(|lock| {
                    guarded(|| {
                        lock(
                            relation,
                            &mut place,
                            snapshot,
                            slot,
                            command,
                            LockTupleExclusive,
                            LockWaitBlock,
                            0,
                            &mut failure,
                        )
                    });
                });
                pg_sys::ExecDropSingleTupleTableSlot(slot);
            }
        }
    }

    /// The version that this transaction has since made of the row that it was fired for, unless it has
    /// deleted that. The copy is in the current memory context.
    pub fn latest(&self) -> Option<Tuple<'a>> {
        let (relation, mut place) = (ptr::from_ref(self.relation).cast_mut(), self.new?.data.t_self);
        // SAFETY: the relation is open, and the place is that of one of its rows. `SnapshotSelf` sees this
        // transaction's own rows, and takes no predicate lock.
        unsafe {
            let (snapshot, slot) =
                (&raw mut pg_sys::SnapshotSelfData, pg_sys::table_slot_create(relation, ptr::null_mut()));
            let methods = &*self.relation.rd_tableam;
            let fetch = |mut place| {
                methods
                    .tuple_fetch_row_version
                    .is_some_and(|fetch| guarded(|| fetch(relation, &raw mut place, snapshot, slot)))
            };
            let exists = fetch(place) || {
                let (keys, parallel, kind) = (ptr::null_mut(), ptr::null_mut(), pg_sys::ScanOptions::SO_TYPE_TIDSCAN);
                let scan =
                    methods.scan_begin.map(|begin| guarded(|| begin(relation, snapshot, 0, keys, parallel, kind)))?;
                pg_sys::table_tuple_get_latest_tid(scan, &mut place);
                methods.scan_end.inspect(|end| guarded(|| end(scan)));
                fetch(place)
            };
            let copy =
                exists.then(|| pg_sys::heap_copytuple(pg_sys::ExecFetchSlotHeapTuple(slot, false, ptr::null_mut())));
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            let copy = copy?.as_mut()?;
            copy.t_self = place;
            Some(Tuple::new(copy, self.relation.rd_att))
        }
    }
}

/// The statement that sets one column of one table.
pub struct RowUpdate {
    sql: CString,
    owner: Oid,
}

impl RowUpdate {
    pub fn new(fired: &Fired, column: Column) -> Self {
        // SAFETY: the name is null or a C string, and an open relation has its row of `pg_class`.
        let (name, owner) = unsafe {
            (names::owned(pg_sys::get_attname(fired.table, column.number, false)), (*fired.relation.rd_rel).relowner)
        };
        let (table, name) =
            (names::of_relation(fired.table).unwrap_or_default(), quote_identifier(name.unwrap_or_default()));
        let sql = format!("UPDATE ONLY {table} SET {name} = $1 WHERE ctid OPERATOR(pg_catalog.=) $2 RETURNING {name}");
        Self { sql: value::c_string(&sql), owner }
    }

    /// Returns whether the row now has the value, which a trigger or a rule could prevent.
    pub fn run(&self, row: &Tuple, column: Column, cell: Cell) -> bool {
        let mut place = row.data.t_self;
        let mut arguments = [cell.datum(), Datum::from(&raw mut place)];
        // SAFETY: the arguments are of the plan's types, and the result has one column of that type.
        role::act_as_owner(self.owner, || unsafe {
            pg_sys::SPI_connect();
            pg_sys::SPI_execute_plan(self.plan(cell.type_oid()), arguments.as_mut_ptr(), ptr::null(), false, 0);
            let returned = pg_sys::SPI_tuptable.as_ref().filter(|_| pg_sys::SPI_processed == 1);
            let stored =
                returned.and_then(|rows| Tuple::new(&**rows.vals, rows.tupdesc).cell(Column { number: 1, ..column }));
            let is_set = stored.is_some_and(|stored| stored.has_text_of(cell));
            pg_sys::SPI_finish();
            is_set
        })
    }

    /// # Safety
    /// SPI must be connected.
    unsafe fn plan(&self, value_type: Oid) -> pg_sys::SPIPlanPtr {
        let key = (self.sql.clone(), value_type);
        let known = PLANS.borrow().get(&key).copied();
        // SAFETY: a kept plan lasts as long as the backend. The setting is put back even after an ERROR.
        unsafe {
            let plan = known.unwrap_or_else(|| {
                let mut types = [value_type, pg_sys::TIDOID];
                let plan = pg_sys::SPI_prepare_cursor(
                    self.sql.as_ptr(),
                    2,
                    types.as_mut_ptr(),
                    pg_sys::CURSOR_OPT_GENERIC_PLAN as i32,
                );
                pg_sys::SPI_keepplan(plan);
                PLANS.borrow_mut().insert(key, plan);
                plan
            });
            // For a table that is still small the planner would read it all. That plan would be kept as the
            // table grows, and under SERIALIZABLE would conflict with every other insert.
            let _scan_by_place = [
                Swapped::new(&raw mut pg_sys::enable_seqscan, false),
                Swapped::new(&raw mut pg_sys::enable_tidscan, true),
            ];
            pg_sys::ReleaseCachedPlan(pg_sys::SPI_plan_get_cached_plan(plan), pg_sys::CurrentResourceOwner);
            plan
        }
    }
}

/// One of the planner's settings, changed until this is dropped.
struct Swapped(*mut bool, bool);

impl Swapped {
    /// # Safety
    /// `setting` must be one of PostgreSQL's globals.
    unsafe fn new(setting: *mut bool, value: bool) -> Self {
        // SAFETY: a backend has one thread.
        Self(setting, unsafe { setting.replace(value) })
    }
}

impl Drop for Swapped {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe { self.0.write(self.1) }
    }
}
