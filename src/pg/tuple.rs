//! Rows: reading their columns, making new ones, and telling who has locked them.

use std::{ptr, slice};

use pgrx::pg_sys::{self, Datum, Oid, TransactionId};
use pgrx::{FromDatum, IntoDatum, PgSqlErrorCode, PgTupleDesc};
use smallvec::{SmallVec, smallvec};

use super::cell::{Cell, CellType};
use super::value;

/// Values for some of a row's columns, by name.
pub type Fields<'a> = &'a [(&'static str, Option<Datum>)];

/// The longest value that is read from a column. The node numbers of the widest layout take half of it.
const MAX_COLUMN_BYTES: usize = 16 << 20;

/// Who keeps others from updating a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowLockHolder {
    Nobody,
    /// This transaction wrote it or locked it exclusively.
    Mine,
    /// This transaction locked it `FOR SHARE`.
    MyShare,
    Other(TransactionId),
}

impl RowLockHolder {
    pub const fn is_me(self) -> bool {
        matches!(self, Self::Mine | Self::MyShare)
    }
}

/// A column of a user's table.
#[derive(Clone, Copy)]
pub struct Column {
    pub(super) number: i16,
    pub cell_type: CellType,
}

#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    pub(super) data: &'a pg_sys::HeapTupleData,
    description: pg_sys::TupleDesc,
}

impl<'a> Tuple<'a> {
    /// # Safety
    /// `description` must describe `data` for as long.
    pub(super) const unsafe fn new(data: &'a pg_sys::HeapTupleData, description: pg_sys::TupleDesc) -> Self {
        Self { data, description }
    }

    pub fn columns(&self) -> Columns<'a> {
        // SAFETY: both arrays have room for every column, and the description outlives `'a`.
        unsafe {
            let description = PgTupleDesc::from_pg_unchecked(self.description);
            let (mut values, mut nulls): (PerColumn<_>, PerColumn<_>) =
                (smallvec![Datum::null(); description.len()], smallvec![true; description.len()]);
            pg_sys::heap_deform_tuple(self.as_ptr(), self.description, values.as_mut_ptr(), nulls.as_mut_ptr());
            Columns { description, values, nulls, next: 0 }
        }
    }

    /// One column's value, unless it is null.
    pub fn cell(&self, column: Column) -> Option<Cell> {
        let mut is_null = false;
        // SAFETY: a `Column` is taken from the description of the rows that it is used on.
        unsafe {
            let datum = pg_sys::heap_getattr(self.as_ptr(), column.number.into(), self.description, &mut is_null);
            (!is_null).then(|| column.cell_type.cell(datum))
        }
    }

    /// A copy with another value in one column, in the current memory context.
    pub fn with_cell(&self, column: Column, cell: Cell) -> Self {
        let (mut number, mut datum, mut is_null) = (i32::from(column.number), cell.datum(), false);
        // SAFETY: the cell was made for this column's type.
        let data = unsafe {
            &*pg_sys::heap_modify_tuple_by_cols(
                self.as_ptr(),
                self.description,
                1,
                &raw mut number,
                &raw mut datum,
                &raw mut is_null,
            )
        };
        Self { data, ..*self }
    }

    const fn as_ptr(&self) -> pg_sys::HeapTuple {
        ptr::from_ref(self.data).cast_mut()
    }

    /// This row, as a row trigger returns it.
    pub fn for_trigger(&self) -> Datum {
        self.as_ptr().into()
    }

    /// A copy with other `fields`, in the current memory context.
    pub fn with(&self, fields: Fields) -> Self {
        // SAFETY: the description is valid, and `spread` makes the three arrays as long.
        unsafe {
            let (mut values, mut nulls, mut given) = spread(self.description, fields);
            let (values, nulls, given) = (values.as_mut_ptr(), nulls.as_mut_ptr(), given.as_mut_ptr());
            Self { data: &*pg_sys::heap_modify_tuple(self.as_ptr(), self.description, values, nulls, given), ..*self }
        }
    }

    /// The transaction that wrote a row that was read from a table. Freezing leaves it in place.
    pub(super) fn xmin(&self) -> TransactionId {
        // SAFETY: the header is our own copy.
        unsafe { (*self.data.t_data).t_choice.t_heap.t_xmin }
    }

    /// Who holds a row that was read from a table.
    pub fn lock_holder(&self) -> RowLockHolder {
        // SAFETY: the header is our own copy, and these tests accept any XID that a live row bears.
        let (is_mine, is_running, writer) = unsafe {
            let header = &*self.data.t_data;
            let frozen = u32::from(header.t_infomask) & pg_sys::HEAP_XMIN_FROZEN == pg_sys::HEAP_XMIN_FROZEN;
            (
                |xid| pg_sys::TransactionIdIsCurrentTransactionId(xid),
                |xid| pg_sys::TransactionIdIsInProgress(xid),
                (!frozen).then_some(self.xmin()),
            )
        };
        if writer.is_some_and(is_mine) {
            return RowLockHolder::Mine;
        }
        let lockers = self.lockers();
        let mine = lockers.iter().filter(|(xid, _)| is_mine(*xid)).map(|&(_, exclusive)| exclusive).max();
        match mine {
            Some(true) => RowLockHolder::Mine,
            Some(false) => RowLockHolder::MyShare,
            None => lockers
                .iter()
                .find(|(xid, _)| is_running(*xid))
                .map_or(RowLockHolder::Nobody, |&(xid, _)| RowLockHolder::Other(xid)),
        }
    }

    /// The transactions in `xmax`, and whether each holds the row exclusively. `FOR KEY SHARE`,
    /// which foreign keys take, is left out because it blocks no update of ours.
    fn lockers(&self) -> Vec<(TransactionId, bool)> {
        use pg_sys::MultiXactStatus::{MultiXactStatusForKeyShare, MultiXactStatusForShare};
        // SAFETY: the header is our own copy.
        let (xmax, flags) =
            unsafe { ((*self.data.t_data).t_choice.t_heap.t_xmax, u32::from((*self.data.t_data).t_infomask)) };
        let lock_only = flags & pg_sys::HEAP_XMAX_LOCK_ONLY != 0;
        if flags & pg_sys::HEAP_XMAX_INVALID != 0 {
            return Vec::new();
        }
        if flags & pg_sys::HEAP_XMAX_IS_MULTI == 0 {
            return match flags & pg_sys::HEAP_LOCK_MASK {
                pg_sys::HEAP_XMAX_KEYSHR_LOCK if lock_only => Vec::new(),
                mode => vec![(xmax, !lock_only || mode != pg_sys::HEAP_XMAX_SHR_LOCK)],
            };
        }
        let mut members = ptr::null_mut();
        // SAFETY: `xmax` is a multixact, and a positive result counts the members.
        let members = unsafe {
            match pg_sys::GetMultiXactIdMembers(xmax, &mut members, false, lock_only) {
                count @ 1.. => slice::from_raw_parts(members, count as usize),
                _ => &[],
            }
        };
        let blocking = members.iter().filter(|member| member.status != MultiXactStatusForKeyShare);
        blocking.map(|member| (member.xid, member.status != MultiXactStatusForShare)).collect()
    }
}

/// An argument of a composite type.
#[derive(Clone, Copy)]
pub struct RowArgument(Datum);

impl RowArgument {
    pub fn read<R>(self, read: impl FnOnce(&Tuple) -> R) -> R {
        // SAFETY: a composite datum is a tuple header, which names its type.
        unsafe {
            let header = pg_sys::pg_detoast_datum(self.0.cast_mut_ptr()).cast::<pg_sys::HeapTupleHeaderData>();
            let row_type = (*header).t_choice.t_datum.datum_typeid;
            let description = PgTupleDesc::from_pg(pg_sys::lookup_rowtype_tupdesc(row_type, -1));
            let t_len = pgrx::varsize_4b(header.cast()) as u32;
            let data = pg_sys::HeapTupleData { t_len, t_data: header, ..Default::default() };
            read(&Tuple::new(&data, description.as_ptr()))
        }
    }
}

impl FromDatum for RowArgument {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        (!is_null).then_some(Self(datum))
    }
}

value::take_as_datum!(RowArgument);

/// Reads a row's columns by name, since a superuser may have added others among them.
pub struct Columns<'a> {
    description: PgTupleDesc<'a>,
    values: PerColumn<Datum>,
    nulls: PerColumn<bool>,
    next: usize,
}

impl Columns<'_> {
    pub fn get<T: FromDatum + IntoDatum>(&mut self, name: &str) -> Option<T> {
        let (column, attribute) = find_column(&self.description, name, self.next);
        self.next = column + 1;
        if !T::is_compatible_with(attribute.atttypid) {
            altered();
        }
        let datum = (!self.nulls[column]).then_some(self.values[column])?;
        // SAFETY: the type was just checked, and a length of -1 means that it is variable.
        unsafe {
            if attribute.attlen == -1 && pg_sys::toast_raw_datum_size(datum) > MAX_COLUMN_BYTES {
                value::too_long(MAX_COLUMN_BYTES);
            }
            T::from_datum(datum, false)
        }
    }
}

/// The column with this name. The search begins at `likely`, so reading in order costs next to nothing.
pub(super) fn find_column<'d>(
    description: &'d PgTupleDesc,
    name: &str,
    likely: usize,
) -> (usize, &'d pg_sys::FormData_pg_attribute) {
    let is_it = |(_, attribute): &(usize, &pg_sys::FormData_pg_attribute)| {
        name.bytes().chain([0]).zip(&attribute.attname.data).all(|(wanted, &stored)| wanted == stored as u8)
    };
    let mut columns = (likely..description.len()).chain(0..likely).filter_map(|at| Some((at, description.get(at)?)));
    columns.find(is_it).unwrap_or_else(|| altered())
}

fn altered() -> ! {
    pgrx::ereport!(
        ERROR,
        PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        "a table or type of the leaf_id extension has lost or changed a column"
    );
}

/// On the stack, for as many columns as our own tables have.
type PerColumn<T> = SmallVec<[T; 64]>;

/// For each column: its value, whether that is null, and whether `fields` has it.
///
/// # Safety
/// `description` must be valid.
unsafe fn spread(
    description: pg_sys::TupleDesc,
    fields: Fields,
) -> (PerColumn<Datum>, PerColumn<bool>, PerColumn<bool>) {
    // SAFETY: the caller vouches for it.
    let description = unsafe { PgTupleDesc::from_pg_unchecked(description) };
    let count = description.len();
    let (mut values, mut nulls, mut given) =
        (smallvec![Datum::null(); count], smallvec![true; count], smallvec![false; count]);
    fields.iter().fold(0, |likely, &(name, value)| {
        let (column, _) = find_column(&description, name, likely);
        (values[column], nulls[column], given[column]) = (value.unwrap_or(Datum::null()), value.is_none(), true);
        column + 1
    });
    (values, nulls, given)
}

/// A new row in the current memory context, with nulls where `fields` is silent.
///
/// # Safety
/// `description` must be valid.
pub(super) unsafe fn form(description: pg_sys::TupleDesc, fields: Fields) -> pg_sys::HeapTuple {
    // SAFETY: `spread` makes the arrays as long as the description.
    unsafe {
        let (mut values, mut nulls, _) = spread(description, fields);
        pg_sys::heap_form_tuple(description, values.as_mut_ptr(), nulls.as_mut_ptr())
    }
}

/// A named composite type: its entry in the type cache, which lives as long as the backend.
#[derive(Clone, Copy)]
pub struct RowType(*const pg_sys::TypeCacheEntry);

impl RowType {
    pub(super) fn of(oid: Oid) -> Self {
        // SAFETY: an OID that is no type's is an ERROR.
        Self(unsafe { pg_sys::lookup_type_cache(oid, pg_sys::TYPECACHE_TUPDESC as i32) })
    }

    /// False once an invalidation has cleared the entry's description.
    pub(super) fn is_loaded(self) -> bool {
        // SAFETY: the entry is never freed.
        unsafe { !(*self.0).tupDesc.is_null() }
    }

    /// A value of this type, from its first attributes. None of them may be stored out of line.
    #[inline]
    pub(super) fn datum(self, attributes: &[Option<Datum>]) -> Datum {
        // SAFETY: forming a tuple accepts no invalidations, so the description needs no pin. Both arrays
        // are as long as it is.
        unsafe {
            let description = (*self.0).tupDesc;
            let count = description.as_ref().map(|description| description.natts as usize);
            let count = count.filter(|&count| count >= attributes.len()).unwrap_or_else(|| altered());
            let (mut values, mut nulls) = (PerColumn::new(), PerColumn::new());
            for attribute in (0..count).map(|at| attributes.get(at).copied().flatten()) {
                values.push(attribute.unwrap_or(Datum::null()));
                nulls.push(attribute.is_none());
            }
            (*pg_sys::heap_form_tuple(description, values.as_mut_ptr(), nulls.as_mut_ptr())).t_data.into()
        }
    }
}
