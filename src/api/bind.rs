//! Bound columns: the triggers that number a table's rows, and what SQL needs in order to bind and audit one.

use leaf_core::Invalid;
use pgrx::iter::TableIterator;
use pgrx::{IntoDatum, name, pg_extern};

use super::guard::fired;
use super::{Sql, TagCall};
use crate::allocator::{NamedHandle, require_writable};
use crate::counters::CounterName;
use crate::error::{Error, Result};
use crate::pg::call::{Call, Owned, sql_function};
use crate::pg::row_update::RowUpdate;
use crate::pg::table::Table;
use crate::pg::value::{self, Period, Text};
use crate::pg::{Datum, Oid, role, xact};
use crate::series::binding::{self, Binding};
use crate::series::{self, SeriesTag, at_commit};

sql_function!(number_row);
sql_function!(confirm_row);
sql_function!(number_at_commit);
sql_function!(series_place);

fn number_row(call: &Call<Owned<Binding>>) -> Result<Option<Datum>> {
    let fired = fired(call)?;
    let new = fired.new.filter(|_| fired.is_before_row).ok_or_else(misplaced)?;
    Ok(Some(call.owned(|| Binding::of(&fired))?.before_write(&fired, new)?.for_trigger()))
}

/// `(tag, number, key)`, of the row as it was stored.
fn confirm_row(call: &Call) -> Result<Option<Datum>> {
    Ok(binding::confirm(call.short_bytes(0).unwrap_or_default(), call.cell(1), call.cell(2))?.into_datum())
}

fn number_at_commit(call: &Call<Owned<(RowUpdate, Binding)>>) -> Result<Option<Datum>> {
    let fired = fired(call)?;
    if fired.is_before_row || fired.new.is_none() {
        return Err(misplaced().into());
    }
    let (update, binding) =
        call.owned(|| Binding::of(&fired).map(|binding| (RowUpdate::new(&fired, binding.number), binding)))?;
    at_commit::number(binding, update, &fired)?;
    Ok(Some(Datum::null()))
}

fn misplaced() -> Invalid {
    Invalid::new("only leaf_bind can make a trigger of this function")
}

fn with_series<T>(Text(name): &Text, function: &'static str, work: impl FnOnce(SeriesTag) -> Result<T>) -> Sql<T> {
    let handle = NamedHandle::named(&value::encode(name.as_bytes()))?.to_read()?;
    Ok(work(SeriesTag::of(&handle.tag, function)?)?)
}

/// What SQL needs to know of a series that the caller may draw from.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn series_shape(
    tag: Text,
) -> Sql<
    TableIterator<'static, (name!(start, i64), name!(last_serial, i64), name!(is_text, bool), name!(arguments, i32))>,
> {
    with_series(&tag, "leaf_bind", |SeriesTag { tag, series }| {
        Ok(TableIterator::once((series.start(), series.greatest_serial(), tag.is_text(), series.arguments() as i32)))
    })
}

/// `(tag, key, number)`. It returns a `_leaf_place`.
fn series_place(call: &TagCall) -> Result<Option<Datum>> {
    let handle = call.handle()?.to_read()?;
    let series = SeriesTag::of(&handle.tag, "leaf_gaps")?;
    let [key_digits, digits] = &mut [itoa::Buffer::new(); 2];
    let (Some(key), Some(number)) = (call.cell(1), call.cell(2).filter(|number| number.is_short())) else {
        return Ok(None);
    };
    let place = series.place_of(&key.text(key_digits), &number.text(digits));
    Ok(place.map(|(name, serial)| {
        call.record(&[Some(value::str_datum(&name.key)), name.period.into_datum(), serial.into_datum()])
    }))
}

/// Moves a counter past a serial that a table holds.
#[pg_extern]
fn series_cover(tag: Text, key: Text, period: Period, past: i64) -> Sql<()> {
    require_writable(&tag.0)?;
    with_series(&tag, "leaf_bind", |series| {
        let Some(needed) = series.move_past(&CounterName { period, ..series.counter(&key.0, series::now())? }, past)?
        else {
            return Ok(());
        };
        series.require_right_to_advance()?;
        needed.make().map(drop)
    })
}

/// The greatest serial in a bound column that is ahead of its counter. The query runs as the table's owner,
/// because it can run that owner's functions.
#[pg_extern]
fn series_ahead(table: Oid, column: Text) -> Sql<Option<i64>> {
    if !role::caller_is_superuser() {
        return Err(Error::internal_only().into());
    }
    let sql = "SELECT leaf_catalog._leaf_highest_ahead($1, $2)";
    Ok(Table::peek(table)
        .and_then(|open| role::act_as(open.owner(), || xact::select(sql, &[table.into(), column.into()]))))
}
