//! Gapless numbers: a second, small allocator, with no slot and no worker.
//!
//! It takes tags and rights from the same handles as the first, and its counts from [`counters`].

pub mod at_commit;
pub mod binding;

use std::borrow::Cow;

use leaf_core::Invalid;
use leaf_core::kinds::{Draft, Layout, Series};
use leaf_core::time::LocalTime;
use once_cell::sync::Lazy;

use crate::allocator::NamedHandle;
use crate::catalog::Tag;
use crate::counters::{self, CounterName, Held};
use crate::error::{OfTag, Problem, Result, Room};
use crate::pg::cell::When;
use crate::pg::value::Period;
use crate::pg::{Local, zone};

static DRAFT: Lazy<Local<Draft>> = Lazy::new(|| Local::new(Draft::default()));

/// What a number is for.
pub struct Subject<'a> {
    pub key: &'a str,
    pub at: When,
    pub args: &'a [Cow<'a, str>],
}

/// A number, as the series shows it.
pub enum Number<'a> {
    Plain(i64),
    /// In UTF-8.
    Text(&'a [u8]),
}

/// A counter's move to a serial, which has yet to be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Move {
    counter: Held,
    from: Option<i64>,
    to: i64,
}

impl Move {
    /// Returns false, and does nothing, if the counter has moved meanwhile.
    pub fn make(self) -> Result<bool> {
        let is_due = counters::last(self.counter) == self.from;
        if is_due {
            counters::set(self.counter, Some(self.to))?;
        }
        Ok(is_due)
    }
}

/// A tag that is known to be a series.
#[derive(Clone, Copy)]
pub struct SeriesTag<'t> {
    pub tag: &'t Tag,
    pub series: &'t Series,
}

impl<'t> SeriesTag<'t> {
    pub fn of(tag: &'t Tag, function: &'static str) -> Result<Self> {
        let Layout::Series(series) = &tag.layout else { return Err(tag.wrong_kind(function)) };
        Ok(Self { tag, series })
    }

    fn local(self, at: When) -> Result<LocalTime> {
        match at {
            When::Local(time) => Ok(time),
            When::Instant(instant) if self.series.is_dated() => Ok(self.tag.moment(instant).local),
            When::Instant(instant) => Ok(instant.local(0)),
            When::Infinite => Err(self.tag.error(Invalid::new("at must be finite"))),
        }
    }

    pub fn counter<'k>(self, key: &'k str, at: When) -> Result<CounterName<&'k str>>
    where
        't: 'k,
    {
        Series::check_key(key).of(self.tag.name())?;
        let period = self.series.period_at(self.local(at)?).of(self.tag.name())?;
        Ok(CounterName { tag: self.tag.name(), key, period: Period::of(period) })
    }

    /// Refuses what could not be numbered, before anyone is kept waiting for its counter.
    fn check(self, subject: &Subject) -> Result<()> {
        self.series.redraft(&mut DRAFT.borrow_mut(), subject.key, subject.args).of(self.tag.name())
    }

    /// The next number of a counter that is held, for the subject that was last checked.
    fn next<T>(self, counter: Held, at: When, show: impl FnOnce(Number) -> T) -> Result<(Move, T)> {
        let from = counters::last(counter);
        let to = from.map_or(Some(self.series.start()), |last| last.checked_add(1));
        let to = to
            .filter(|&to| to <= self.series.greatest_serial())
            .ok_or(Problem::Exhausted(Room::Serials))
            .of(self.tag.name())?;
        // A domain's check can run any function, so the draft is not borrowed while the number is shown.
        let mut draft = DRAFT.take();
        let shown = show(self.series.render(&mut draft, self.local(at)?, to).map_or(Number::Plain(to), Number::Text));
        DRAFT.replace(draft);
        Ok((Move { counter, from, to }, shown))
    }

    /// The counter and serial of a number that a row with this key has, if the series could have given it.
    pub fn place_of(self, key: &str, number: &str) -> Option<(CounterName, i64)> {
        let decoded = match self.tag.is_text() {
            true => self.series.read(number).filter(|decoded| decoded.canonical == number),
            false => {
                // A `numeric` may show decimal places.
                let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
                self.tag.layout.decode_id(whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))?)
            }
        }?;
        let (tag, key) = (self.tag.name().into(), decoded.key.as_deref().unwrap_or(key).into());
        Some((CounterName { tag, key, period: Period::of(decoded.period) }, decoded.serial))
    }

    /// The move that takes a counter past a serial, unless it is there already.
    pub fn move_past(self, name: &CounterName<&str>, past: i64) -> Result<Option<Move>> {
        if past < self.series.start() {
            return Ok(None);
        }
        let counter = counters::hold(name, self.series.start())?;
        let from = counters::last(counter);
        Ok((from < Some(past)).then_some(Move { counter, from, to: past }))
    }

    pub fn require_right_to_advance(self) -> Result<()> {
        if self.tag.row.caller_may_manage() { Ok(()) } else { Err(self.tag.error(Problem::MayNotManage)) }
    }
}

/// Holds the subject's counter, and works out its next number. The counter stays where it is.
pub fn offer<T>(
    named: &NamedHandle,
    function: &'static str,
    subject: &Subject,
    show: impl FnOnce(Number) -> T,
) -> Result<(Move, T)> {
    loop {
        let handle = named.to_draw()?;
        let series = SeriesTag::of(&handle.tag, function)?;
        series.check(subject)?;
        let name = series.counter(subject.key, subject.at)?;
        if let Some(counter) = counters::held(&name) {
            return series.next(counter, subject.at, show);
        }
        // The series may be changed or dropped during the wait, so all is checked again after it.
        counters::hold(&name, series.series.start())?;
    }
}

pub fn now() -> When {
    When::Instant(zone::now())
}
