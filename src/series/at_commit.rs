//! Numbering rows as their transaction commits, so that until then no one waits for it.
//!
//! Each row is noted as it is written, when its writer's right to draw is checked too. The first deferred
//! trigger then takes all the counters that the transaction needs, in one order, so that two transactions
//! cannot deadlock over them.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use leaf_core::tally::Level;
use leaf_core::time::Timestamp;
use once_cell::sync::Lazy;

use super::binding::{Binding, FUNCTION, unnumbered};
use super::{SeriesTag, Subject};
use crate::allocator::NamedHandle;
use crate::catalog::Tag;
use crate::counters::{self, CounterName};
use crate::error::{Error, Problem, Result};
use crate::pg::cell::When;
use crate::pg::hooks::{self, End};
use crate::pg::row_update::RowUpdate;
use crate::pg::trigger::Fired;
use crate::pg::tuple::Tuple;
use crate::pg::{Local, xact, zone};

#[derive(Default)]
struct Expected {
    /// The series that a writer had the right to draw from. Whoever commits may not have it.
    tags: HashMap<Box<str>, Rc<Tag>>,
    /// The counters that are yet to be taken, and whether the clock will decide their period.
    counters: BTreeSet<(CounterName, bool)>,
    /// The clock when they were last taken.
    now: Option<Timestamp>,
    /// The series whose number we are writing into a row.
    updating: Option<Box<str>>,
    /// How many triggers each subtransaction has queued, less those that it has fired.
    unfired: Vec<(Level, i64)>,
}

static EXPECTED: Lazy<Local<Expected>> = Lazy::new(|| {
    hooks::at_transaction_end(|end| match end {
        End::Commit | End::NoCommit => drop(EXPECTED.take()),
        End::Rollback(first) => {
            let Expected { updating, unfired, .. } = &mut *EXPECTED.borrow_mut();
            *updating = None;
            while unfired.pop_if(|(level, _)| *level >= first).is_some() {}
        }
        // PostgreSQL forgets the events of a trigger that is dropped, as by detaching its partition.
        End::Imminent => {
            if EXPECTED.borrow().unfired.iter().map(|(_, count)| count).sum::<i64>() > 0 {
                Error::unbound_before_commit().raise();
            }
        }
    });
    Local::new(Expected::default())
});

/// Notes a row that is to be numbered at commit, and refuses it now if it could not be.
pub(super) fn expect(binding: &Binding, named: &NamedHandle, row: &Tuple) -> Result<()> {
    let tag = &named.to_draw()?.tag;
    let series = SeriesTag::of(tag, FUNCTION)?;
    let counter = binding.with_subject(row, super::now, |subject| {
        series.check(subject)?;
        Ok(series.counter(subject.key, subject.at)?.owned())
    })?;
    let is_known = EXPECTED.borrow().tags.get(tag.name()).is_some_and(|known| known.row.spec == tag.row.spec);
    if !is_known {
        let copy = Rc::new(Tag::new(tag.row.clone())?);
        EXPECTED.borrow_mut().tags.insert(tag.name().into(), copy);
    }
    EXPECTED.borrow_mut().counters.insert((counter, binding.at.is_none()));
    Ok(())
}

/// Counts a trigger that is queued, or with -1 one that fires.
pub(super) fn count_trigger(change: i64) {
    let (unfired, level) = (&mut EXPECTED.borrow_mut().unfired, xact::current_subtransaction());
    let before = unfired.pop_if(|(latest, _)| *latest >= level).map_or(0, |(_, count)| count);
    unfired.push((level, before + change));
}

/// Whether this transaction has written rows that await a number of this series.
pub(super) fn is_awaited(tag: &str) -> bool {
    EXPECTED.borrow().tags.contains_key(tag)
}

/// Whether the update that a trigger sees is the one that we are making. Only the first to ask hears so.
pub(super) fn is_own_update(tag: &str) -> bool {
    EXPECTED.borrow_mut().updating.take_if(|updating| **updating == *tag).is_some()
}

fn tag_named(name: &str) -> Result<Rc<Tag>> {
    let tag = EXPECTED.borrow().tags.get(name).cloned();
    tag.ok_or_else(|| Problem::MayNotDraw.of(name))
}

/// Takes every counter that has been noted since the last time. Returns the clock that they go by.
fn take_counters() -> Result<When> {
    let noted = std::mem::take(&mut EXPECTED.borrow_mut().counters);
    let earlier = EXPECTED.borrow().now.filter(|_| noted.is_empty());
    let now = When::Instant(*EXPECTED.borrow_mut().now.insert(earlier.unwrap_or_else(zone::now)));
    let mut ordered = BTreeSet::new();
    for (mut name, goes_by_clock) in noted {
        let tag = tag_named(&name.tag)?;
        let series = SeriesTag::of(&tag, FUNCTION)?;
        if goes_by_clock {
            name.period = series.counter(&name.key, now)?.period;
        }
        ordered.insert((name, series.series.start()));
    }
    ordered.iter().try_for_each(|(name, start)| counters::hold(&name.borrowed(), *start).map(drop))?;
    Ok(now)
}

/// Numbers the row that a deferred trigger was fired for, as the transaction has left it.
pub fn number(binding: &Binding, update: &RowUpdate, fired: &Fired) -> Result<()> {
    count_trigger(-1);
    let Some(row) = fired.latest().filter(|row| row.cell(binding.number).is_none() && !binding.is_draft(row)) else {
        return Ok(());
    };
    let (tag, now) = (tag_named(&binding.tag)?, take_counters()?);
    let series = SeriesTag::of(&tag, FUNCTION)?;
    let next = |subject: &Subject| {
        let counter = counters::hold(&series.counter(subject.key, subject.at)?, series.series.start())?;
        series.check(subject)?;
        series.next(counter, subject.at, |number| binding.cell_of(number))
    };
    let (offered, cell) = binding.with_subject(&row, || now, next)?;

    EXPECTED.borrow_mut().updating = Some(binding.tag.as_str().into());
    let is_numbered = offered.make()? && update.run(&row, binding.number, cell);
    EXPECTED.borrow_mut().updating = None;
    if is_numbered { Ok(()) } else { Err(unnumbered(&binding.tag, fired.table)) }
}
