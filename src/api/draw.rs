//! Drawing.

use leaf_core::Invalid;
use leaf_core::engine::Miss;
use pgrx::IntoDatum;

use super::{TagCall, sequence};
use crate::allocator::{DrawRequest, Handle, NamedHandle};
use crate::error::{OfTag, Problem, Result};
use crate::pg::call::{Call, RowsLeft, sql_function};
use crate::pg::{Datum, names, value, xact};

const MAX_BATCH: u64 = 100_000_000;

sql_function!(next_id, fast = |call| try_next_id(call.recalled()));
sql_function!(next_ids, fast = try_next_ids);
sql_function!(next_range);
sql_function!(next_no);
sql_function!(last_id);

#[inline(always)]
pub(super) fn try_next_id(entry: Option<&NamedHandle>) -> std::result::Result<Datum, Miss> {
    entry.and_then(NamedHandle::ready_to_draw).ok_or_else(Miss::default)?.try_next_id().map(Datum::from)
}

fn next_id(call: &TagCall, miss: Miss) -> Result<Option<Datum>> {
    draw_id(call.handle()?, miss, "leaf_next_id")
}

pub(super) fn draw_id(named: &NamedHandle, miss: Miss, function: &'static str) -> Result<Option<Datum>> {
    let mut handle = named.to_read()?;
    // A call site that has only now found its handle has yet to try the window.
    let tried = if xact::is_read_only() { Err(miss) } else { miss.or_try(|| handle.try_next_id()) };
    Ok(tried.or_else(|miss| handle.next_id(miss, 1, function))?.into_datum())
}

fn batch_size<T>(call: &Call<T>, handle: &Handle) -> Result<u64> {
    Invalid::unless_within("n", call.arg::<i64>(1).unwrap_or(0), 1..=MAX_BATCH).of(handle.tag.name())
}

#[inline(always)]
fn try_next_ids(call: &Call<RowsLeft<NamedHandle>>) -> std::result::Result<Datum, Miss> {
    let entry = call.progress().filter(|&(_, left)| left > 0).map(|(entry, _)| entry);
    try_next_id(entry).map(|id| call.emit(id))
}

fn next_ids(call: &Call<RowsLeft<NamedHandle>>, miss: Miss) -> Result<Option<Datum>> {
    let (entry, left) = match call.progress() {
        Some((_, 0)) => {
            call.end();
            return Ok(None);
        }
        Some(progress) => progress,
        None => {
            let entry = NamedHandle::named(call.short_bytes(0).unwrap_or_default())?;
            let size = batch_size(call, &*entry.to_draw()?)?;
            call.begin(entry, size);
            (entry, size)
        }
    };
    let id = entry.to_draw()?.next_id(miss, left, "leaf_next_ids")?;
    Ok(Some(call.emit(id.into())))
}

fn next_range(call: &TagCall) -> Result<Option<Datum>> {
    let mut handle = call.handle()?.to_draw()?;
    let size = batch_size(call, &handle)?;
    let admit = |Handle { tag, .. }: &mut Handle| {
        if !tag.layout.counts_in_values() {
            return Err(tag.wrong_kind("leaf_next_range"));
        }
        if tag.row.spec.increment != 1 {
            let hint = "Use leaf_next_ids instead.";
            return Err(
                tag.error(Problem::Unsuited { fact: "has an increment, so its values are not consecutive", hint })
            );
        }
        match tag.stock().map(|stock| stock.latest_size()) {
            Some(lease @ 1..) if size > lease => {
                Err(tag.error(Invalid::new(format!("n must not exceed one lease, which is {lease} values"))))
            }
            _ => Ok(()),
        }
    };
    // A range's end is exclusive, so none can hold the very last bigint.
    let request =
        DrawRequest { ceiling: handle.tag.layout.position_of(i64::MAX - 1), ..DrawRequest::consecutive(size) };
    let first = handle.draw(Miss::default(), request, admit)?;
    let [first, last] = [first, first + size - 1].map(|position| handle.tag.layout.max_id_through(position));
    handle.last_id = Some(last);
    Ok(value::int8range(first, last.saturating_add(1)).into_datum())
}

fn next_no(call: &TagCall) -> Result<Option<Datum>> {
    call.handle()?.to_draw()?.next_no(
        call.short_bytes(1),
        || call.texts(1),
        |no| Some(value::text_datum(&[&value::encode(no)])),
    )
}

fn last_id(call: &TagCall) -> Result<Option<Datum>> {
    // `pg_get_serial_sequence` gives text.
    let name = call.short_bytes(0).unwrap_or_default();
    if call.recalled().or_else(|| NamedHandle::known(name)).is_none()
        && let Some(sequence) = names::sequence_named(name)
    {
        return Ok(sequence::last_of(sequence)?.into_datum());
    }
    let handle = call.handle()?.to_read()?;
    if handle.tag.is_text() || !handle.tag.kind().has_counter() {
        return Err(handle.tag.wrong_kind("leaf_last_id"));
    }
    Ok(handle.last_id.ok_or(Problem::NothingDrawn).of(handle.tag.name())?.into_datum())
}
