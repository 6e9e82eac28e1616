//! What a trigger was fired for.

use std::slice;

use pgrx::heap_tuple::PgHeapTuple;
use pgrx::pg_sys::{self, Oid};
use pgrx::{AllocatedByPostgres, PgTrigger, PgTupleDesc};

use super::call::Call;
use super::cell::CellType;
use super::names;
use super::tuple::{Column, Tuple};

pub struct Fired<'a> {
    pub table: Oid,
    pub old: Option<Tuple<'a>>,
    pub new: Option<Tuple<'a>>,
    /// Whether it is a row trigger that may change the row.
    pub is_before_row: bool,
    pub(super) relation: &'a pg_sys::RelationData,
    trigger: &'a pg_sys::Trigger,
}

/// How many trigger functions are running, one inside another.
pub fn depth() -> i32 {
    // SAFETY: it takes no arguments, and does not look at the call.
    unsafe { pg_sys::pg_trigger_depth(std::ptr::null_mut()).value() as i32 }
}

fn arguments_of(trigger: &pg_sys::Trigger) -> impl Iterator<Item = String> {
    // SAFETY: a trigger has `tgnargs` C strings.
    (0..trigger.tgnargs as usize).filter_map(|at| unsafe { names::owned(*trigger.tgargs.add(at)) })
}

impl Fired<'_> {
    pub fn name(&self) -> String {
        // SAFETY: a trigger's name is a C string.
        unsafe { names::owned(self.trigger.tgname) }.unwrap_or_default()
    }

    pub fn arguments(&self) -> Vec<String> {
        arguments_of(self.trigger).collect()
    }

    /// The `UPDATE OF` list of the table's trigger that has one and the same arguments as this. That
    /// list stays right through renames, dumps and new partitions, where names or numbers would not.
    pub fn listed_columns(&self) -> Vec<Column> {
        // SAFETY: a table whose trigger fires has a description of its triggers. Each has `tgnattr`
        // numbers of columns that exist.
        unsafe {
            let triggers = &*self.relation.trigdesc;
            let is_it =
                |other: &&pg_sys::Trigger| other.tgnattr > 0 && arguments_of(other).eq(arguments_of(self.trigger));
            let Some(listing) =
                slice::from_raw_parts(triggers.triggers, triggers.numtriggers as usize).iter().find(is_it)
            else {
                return Vec::new();
            };
            let description = PgTupleDesc::from_pg_unchecked(self.relation.rd_att);
            let column = |&number: &i16| {
                let attribute = description.get(number as usize - 1)?;
                Some(Column { number, cell_type: CellType::new(attribute.atttypid, attribute.atttypmod) })
            };
            slice::from_raw_parts(listing.tgattr, listing.tgnattr as usize).iter().filter_map(column).collect()
        }
    }
}

impl<T> Call<T> {
    /// The change, if this is a trigger's call. A statement trigger has neither row.
    ///
    /// `#[pg_trigger]` would do, but that it panics when the function is called as a plain one.
    pub fn fired(&self) -> Option<Fired<'_>> {
        // SAFETY: the call is the function manager's, and its relation and tuples outlive it.
        unsafe {
            let trigger = PgTrigger::from_fcinfo(&*self.info).ok()?;
            let relation: &pg_sys::RelationData = &*trigger.trigger_data().tg_relation;
            let tuple = |row: PgHeapTuple<AllocatedByPostgres>| Tuple::new(&*row.into_pg(), relation.rd_att);
            let is_before_row = trigger.event().fired_before() && trigger.event().fired_for_row();
            let fired_by = &*trigger.trigger_data().tg_trigger;
            Some(Fired {
                is_before_row,
                relation,
                trigger: fired_by,
                table: relation.rd_id,
                old: trigger.old().map(tuple),
                new: trigger.new().map(tuple),
            })
        }
    }
}
