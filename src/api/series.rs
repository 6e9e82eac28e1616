//! Drawing from a series, and moving and reading its counters.

use leaf_core::Invalid;
use pgrx::{IntoDatum, pg_extern};
use smallvec::SmallVec;

use super::TagCall;
use crate::allocator::NamedHandle;
use crate::counters::{self, CounterName};
use crate::error::{OfTag, Problem, Result};
use crate::pg::Datum;
use crate::pg::call::sql_function;
use crate::pg::cell::{Cell, When};
use crate::pg::value::{self, Period, Text};
use crate::series::{self, Number, SeriesTag, Subject};

sql_function!(series_id);
sql_function!(series_no);
sql_function!(advance_counter);

/// `(tag, key)`.
fn series_id(call: &TagCall) -> Result<Option<Datum>> {
    draw(call, "leaf_series_id", false)
}

/// `(tag, key, at, args)`.
fn series_no(call: &TagCall) -> Result<Option<Datum>> {
    draw(call, "leaf_series_no", true)
}

fn draw(call: &TagCall, function: &'static str, gives_text: bool) -> Result<Option<Datum>> {
    if call.short_bytes(0).is_none() {
        return Ok(None);
    }
    let (named, digits) = (call.handle()?, &mut itoa::Buffer::new());
    let (key, args) = {
        let tag = &named.to_draw()?.tag;
        if tag.is_text() != gives_text {
            SeriesTag::of(tag, function)?;
            let (fact, hint) = match gives_text {
                true => ("has no template", "Its numbers come from leaf_series_id."),
                false => ("has a template", "Its numbers come from leaf_series_no."),
            };
            return Err(tag.error(Problem::Unsuited { fact, hint }));
        }
        let args: Option<SmallVec<[_; 2]>> = call.texts(3).collect();
        (key_in(call, 1).of(tag.name())?.text(digits), args.ok_or(Problem::NullFor("argument")).of(tag.name())?)
    };
    let show = |number: Number| match number {
        Number::Plain(serial) => serial.into_datum(),
        Number::Text(text) => Some(value::text_datum(&[&value::encode(text)])),
    };
    let (offered, number) =
        series::offer(named, function, &Subject { key: &key, at: time_in(call, 2), args: &args }, show)?;
    offered.make()?;
    Ok(number)
}

fn key_in(call: &TagCall, index: usize) -> std::result::Result<Cell, Problem> {
    call.cell(index).ok_or(Problem::NullFor("key"))
}

fn time_in(call: &TagCall, index: usize) -> When {
    call.cell(index).and_then(Cell::when).unwrap_or_else(series::now)
}

/// `(tag, past, key, at)`.
fn advance_counter(call: &TagCall) -> Result<Option<Datum>> {
    let (Some(_), Some(past)) = (call.short_bytes(0), call.arg(1)) else { return Ok(None) };
    let tag = &call.handle()?.to_draw()?.tag;
    let digits = &mut itoa::Buffer::new();
    advance(
        SeriesTag::of(tag, "leaf_advance with a key or a time")?,
        &key_in(call, 2).of(tag.name())?.text(digits),
        time_in(call, 3),
        past,
    )?;
    Ok(().into_datum())
}

pub fn advance(series: SeriesTag, key: &str, at: When, past: i64) -> Result<()> {
    series.require_right_to_advance()?;
    Invalid::unless_within("past", past, i64::MIN..=series.series.greatest_serial()).of(series.tag.name())?;
    series.move_past(&series.counter(key, at)?, past)?.map(|needed| needed.make()).transpose().map(drop)
}

/// A counter's last serial as this transaction sees it, given what its row says.
#[pg_extern]
fn series_last(tag: Text, key: Text, period: Period, stored: i64) -> Option<i64> {
    counters::held(&CounterName { tag: &tag.0, key: &key.0, period }).map_or(Some(stored), counters::last)
}

#[pg_extern]
fn may_draw(tag: Text) -> bool {
    NamedHandle::named(&value::encode(tag.0.as_bytes())).and_then(NamedHandle::to_read).is_ok()
}
