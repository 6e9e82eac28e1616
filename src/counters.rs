//! The counters of series: rows that move with the caller's transaction.
//!
//! A transaction writes a counter's row at its first number, counts on in memory, and if need be writes the row
//! again just before it commits or is prepared. Updating it for each number would leave a chain of versions that
//! each later number has to walk. The row is found with a fresh snapshot and no predicate lock, so
//! REPEATABLE READ and SERIALIZABLE wait for it as READ COMMITTED does, and never fail over it.

use indexmap::Equivalent;
pub use leaf_core::tally::Held;
use leaf_core::tally::Tally;
use once_cell::sync::Lazy;
use pgrx::IntoDatum;

use crate::error::{Error, Result};
use crate::pg::hooks::{self, End};
use crate::pg::lock::{self, Mode};
use crate::pg::table::{Busy, Key, Patience, Table};
use crate::pg::value::{self, Period, Text};
use crate::pg::{Local, names, process, xact};

/// How many of a transaction's counters are also queued for in the lock table, which has no room for all.
/// Those who wait for a row all wake when it changes, where a queue wakes one.
const QUEUED: usize = 8;

/// Which counter. They are ordered by their fields.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CounterName<Text = Box<str>> {
    pub tag: Text,
    pub key: Text,
    pub period: Period,
}

impl CounterName<&str> {
    pub fn owned(&self) -> CounterName {
        CounterName { tag: self.tag.into(), key: self.key.into(), period: self.period }
    }

    fn with_key<T>(&self, search: impl FnOnce(&[Key]) -> T) -> T {
        let [tag, key] = [self.tag, self.key].map(|text| value::encode(text.as_bytes()));
        search(&[Key::Text("biz_tag", &tag), Key::Text("key", &key), Key::Date("period", self.period.0)])
    }
}

impl CounterName {
    pub fn borrowed(&self) -> CounterName<&str> {
        CounterName { tag: &self.tag, key: &self.key, period: self.period }
    }
}

impl Equivalent<CounterName> for CounterName<&str> {
    fn equivalent(&self, other: &CounterName) -> bool {
        *self == other.borrowed()
    }
}

static TALLY: Lazy<Local<Tally<CounterName>>> = Lazy::new(|| {
    hooks::at_transaction_end(ended);
    Local::new(Tally::default())
});

fn open() -> Result<Table> {
    let oid = names::relation_named(c"leaf_catalog", c"leaf_series_counter");
    oid.and_then(|oid| Table::write(oid, Patience::Wait).ok()?).ok_or_else(Error::not_installed)
}

/// The counter, if this transaction holds it.
pub fn held(name: &CounterName<&str>) -> Option<Held> {
    TALLY.borrow().find(name)
}

/// Waits for a counter, and holds it until the transaction ends. Its row is written as it will stand after one
/// more number, which most often spares a second write.
pub fn hold(name: &CounterName<&str>, start: i64) -> Result<Held> {
    if let Some(held) = held(name) {
        return Ok(held);
    }
    let (table, after) = (open()?, |last: Option<i64>| last.map_or(start, |last| last.saturating_add(1)));
    lock::hold(name.tag, Mode::Shared);
    let lock_or_insert = |key: &[Key]| loop {
        let locked = table.lock(key, Patience::NoWait).or_else(|Busy| {
            if TALLY.borrow().iter().len() < QUEUED {
                lock::hold(name, Mode::Exclusive);
            }
            table.lock(key, Patience::Wait)
        });
        if let Ok(Some(row)) = locked {
            let last = row.columns().get::<i64>("last");
            table.update(&row, &[("last", after(last).into_datum())]);
            return last;
        }
        let [tag, text] = [name.tag, name.key].map(|text| Text(text.to_owned()).into_datum());
        match table.insert_if_absent(
            key,
            &[("biz_tag", tag), ("key", text), ("period", name.period.into_datum()), ("last", start.into_datum())],
        ) {
            Ok(true) => return None,
            Ok(false) => {}
            Err(writer) => lock::wait_for_transaction(writer),
        }
    };
    let last = xact::with_scratch_memory(|| name.with_key(lock_or_insert));
    TALLY
        .borrow_mut()
        .take(name.owned(), last, after(last), xact::current_subtransaction())
        .ok_or_else(Error::out_of_memory)
}

/// The last serial that a counter has given.
pub fn last(held: Held) -> Option<i64> {
    TALLY.borrow().last(held)
}

pub fn set(held: Held, last: Option<i64>) -> Result<()> {
    TALLY.borrow_mut().set(held, last, xact::current_subtransaction()).map_err(|_| Error::out_of_memory())
}

/// Removes the counters of one series, or of all, once no other transaction holds any.
pub fn remove_for(tag: Option<&str>) -> Result<()> {
    let table = open()?;
    tag.map_or_else(|| table.exclude_writers(), |tag| lock::hold(tag, Mode::Exclusive));
    let encoded = tag.map(|tag| value::encode(tag.as_bytes()));
    let mut held_here = Vec::new();
    table.scan(encoded.as_deref().map(|tag| Key::Text("biz_tag", tag)).as_slice(), |row| {
        let mut columns = row.columns();
        let (Some(Text(tag)), Some(Text(key)), Some(period)) =
            (columns.get("biz_tag"), columns.get("key"), columns.get("period"))
        else {
            return;
        };
        // The row of one that we hold goes at commit, so that a savepoint can still bring its count back.
        match held(&CounterName { tag: &tag, key: &key, period }) {
            Some(held) => held_here.push(held),
            None => table.delete(&row),
        }
    });
    held_here.into_iter().try_for_each(|held| set(held, None))
}

fn ended(end: End) {
    match end {
        End::Imminent if TALLY.borrow().iter().all(|(_, counter)| counter.is_stored()) => {}
        End::Imminent => empty(|tally| xact::with_snapshot(|| write(tally))),
        End::Rollback(first) => TALLY.borrow_mut().roll_back(first),
        End::Commit | End::NoCommit => empty(|_| ()),
    }
}

/// Shows the transaction's counters to `last_look`, and gives back their memory.
fn empty(last_look: impl FnOnce(&Tally<CounterName>)) {
    let tally = TALLY.take();
    last_look(&tally);
    if tally.iter().len() > 10_000 {
        drop(tally);
        process::trim_heap();
    }
}

fn write(tally: &Tally<CounterName>) {
    // The transaction may have dropped the extension, or deleted a row by SQL.
    let Ok(table) = open() else { return };
    for (name, counter) in tally.iter().filter(|(_, counter)| !counter.is_stored()) {
        process::check_interrupts();
        xact::with_scratch_memory(|| {
            let Some(row) = name.borrowed().with_key(|key| table.find(key)) else { return };
            // A restore in the same transaction may have raised it by SQL.
            let raised = row.columns().get::<i64>("last").filter(|&last| last != counter.stored);
            match counter.last.max(raised) {
                Some(last) => table.update(&row, &[("last", last.into_datum())]),
                None => table.delete(&row),
            }
        });
    }
}
