//! Numbering a bound table's rows as they are written.
//!
//! A row that `ON CONFLICT` skips must use no number, and a BEFORE trigger cannot know whether it will.
//! So that trigger only offers one. The condition of an AFTER trigger, which PostgreSQL evaluates straight
//! after each row that it really writes, takes the offer up. The BEFORE trigger's name sorts late, so that
//! no one else draws in between. If a still later trigger does, or changes the row's number or key, the row
//! is refused.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use leaf_core::Invalid;
use pgrx::spi::quote_identifier;
use smallvec::SmallVec;

use super::{Move, Number, SeriesTag, Subject, at_commit};
use crate::allocator::NamedHandle;
use crate::error::{Error, OfTag, Problem, Result};
use crate::pg::cell::{Cell, When};
use crate::pg::trigger::{self, Fired};
use crate::pg::tuple::{Column, Tuple};
use crate::pg::{Local, Oid, names, value};

pub(super) const FUNCTION: &str = "leaf_bind";

/// A series, and the columns that it reads and writes. `sql/16_bind.sql` says how the triggers hold this.
pub struct Binding {
    pub(super) tag: String,
    is_at_commit: bool,
    pub number: Column,
    key: Option<Column>,
    pub(super) at: Option<Column>,
    args: Vec<Column>,
}

/// What is to be done if the row that was last seen is really written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Offer {
    /// With the row's [`fingerprint`].
    Move(Move, u64),
    NumberAtCommit,
}

struct Offered {
    tag: Vec<u8>,
    depth: i32,
    table: Oid,
    offer: Offer,
}

/// One for each series, since a table may have several bound columns, and for each depth of triggers that a
/// statement runs at, since a later trigger may write rows of its own before ours is stored.
static OFFERS: Local<Vec<Offered>> = Local::new(Vec::new());

fn withdraw(tag: &[u8], depth: i32) -> Option<(Oid, Offer)> {
    let mut offers = OFFERS.borrow_mut();
    let at = offers.iter().position(|offered| offered.depth == depth && offered.tag == tag)?;
    let Offered { table, offer, .. } = offers.swap_remove(at);
    Some((table, offer))
}

/// Tells whether a row was stored with the number and key that it had when we saw it.
fn fingerprint(number: Option<Cell>, key: Option<Cell>) -> u64 {
    let hash = |cell: Cell| FixedState::default().hash_one(cell.text(&mut itoa::Buffer::new()));
    FixedState::default().hash_one((number.map(hash), key.map(hash)))
}

/// Takes up the offer that was made for a row. Returns whether the row is to be numbered at commit.
pub fn confirm(tag: &[u8], number: Option<Cell>, key: Option<Cell>) -> Result<bool> {
    match withdraw(tag, trigger::depth()) {
        Some((table, Offer::Move(offered, seen))) if seen != fingerprint(number, key) || !offered.make()? => {
            Err(unnumbered(&value::decode(tag), table))
        }
        Some((_, Offer::NumberAtCommit)) => {
            at_commit::count_trigger(1);
            Ok(true)
        }
        Some((_, Offer::Move(..))) | None => Ok(false),
    }
}

pub(super) fn unnumbered(tag: &str, table: Oid) -> Error {
    Problem::Unnumbered(names::of_relation(table).unwrap_or_default()).of(tag)
}

impl Binding {
    pub fn of(fired: &Fired) -> Result<Self> {
        let (arguments, columns) = (fired.arguments(), fired.listed_columns());
        let column = |place: &String| columns.get(place.parse::<usize>().ok()?.checked_sub(1)?).copied();
        let read = || {
            let [tag, mode, key, at, args @ ..] = &arguments[..] else { return None };
            let (number, args) = (*columns.first()?, args.iter().map(column).collect::<Option<_>>()?);
            Some(Self {
                tag: tag.clone(),
                is_at_commit: mode == "at commit",
                number,
                key: column(key),
                at: column(at),
                args,
            })
        };
        let orphaned = || {
            let (trigger, table) =
                (quote_identifier(fired.name()), names::of_relation(fired.table).unwrap_or_default());
            Invalid::new(format!("trigger {trigger} on {table} has lost the rest of its binding"))
                .hint(format!("Run DROP TRIGGER {trigger} ON {table};"))
        };
        Ok(read().ok_or_else(orphaned)?)
    }

    pub(super) fn is_draft(&self, row: &Tuple) -> bool {
        self.at.is_some_and(|at| row.cell(at).is_none())
    }

    /// Passes on what a row's number is for. `now` is its time, unless a column gives one.
    pub(super) fn with_subject<T>(
        &self,
        row: &Tuple,
        now: impl FnOnce() -> When,
        work: impl FnOnce(&Subject) -> Result<T>,
    ) -> Result<T> {
        let digits = &mut itoa::Buffer::new();
        let key = self.key_of(row, digits)?;
        let at = self.at.and_then(|at| row.cell(at)?.when()).unwrap_or_else(now);
        let text = |&column| Some(row.cell(column)?.text(&mut itoa::Buffer::new()).into_owned().into());
        let args: Option<SmallVec<[_; 2]>> = self.args.iter().map(text).collect();
        work(&Subject { key: &key, at, args: &args.ok_or(Problem::NullFor("argument")).of(&self.tag)? })
    }

    fn key_of<'d>(&self, row: &Tuple, digits: &'d mut itoa::Buffer) -> Result<Cow<'d, str>> {
        let Some(key) = self.key else { return Ok("".into()) };
        Ok(row.cell(key).ok_or(Problem::NullFor("key")).of(&self.tag)?.text(digits))
    }

    pub(super) fn cell_of(&self, number: Number) -> Cell {
        match number {
            Number::Plain(serial) => self.number.cell_type.of_integer(serial),
            Number::Text(text) => self.number.cell_type.of_text(text),
        }
    }

    /// Sees a row before it is inserted or updated, and returns it as it is to be stored.
    pub fn before_write<'a>(&self, fired: &Fired, new: Tuple<'a>) -> Result<Tuple<'a>> {
        let Fired { table, old, .. } = *fired;
        let name = value::encode(self.tag.as_bytes());
        // The statement runs one level outside this trigger.
        let depth = trigger::depth() - 1;
        let earlier = withdraw(&name, depth).map(|(_, offer)| offer);
        let make = |offer| OFFERS.borrow_mut().push(Offered { tag: name.to_vec(), depth, table, offer });
        let offer_move = |offered, number| {
            make(Offer::Move(offered, fingerprint(Some(number), self.key.and_then(|key| new.cell(key)))));
        };

        if let Some(old) = old.filter(|old| old.cell(self.number).is_some()) {
            return self.refuse_change(&old, &new).map(|()| new);
        }
        if let Some(number) = new.cell(self.number) {
            if !at_commit::is_own_update(&self.tag)
                && let Some(needed) = self.supplied(NamedHandle::named(&name)?, &new, number, earlier)?
            {
                offer_move(needed, number);
            }
            return Ok(new);
        }
        // An update leaves alone a row that has had no number since before the table was bound.
        let is_due = !self.is_draft(&new) && old.is_none_or(|old| self.is_draft(&old));
        if self.is_at_commit {
            // A row that awaits its number may be given another key.
            if is_due || !self.is_draft(&new) && at_commit::is_awaited(&self.tag) {
                at_commit::expect(self, NamedHandle::named(&name)?, &new)?;
            }
            if is_due {
                // Waiting for the row at commit, with counters in hand, could deadlock.
                fired.lock_to_set(self.number);
                make(Offer::NumberAtCommit);
            }
        } else if is_due {
            let named = NamedHandle::named(&name)?;
            let offer = |subject: &Subject| super::offer(named, FUNCTION, subject, |number| self.cell_of(number));
            let (offered, cell) = self.with_subject(&new, super::now, offer)?;
            offer_move(offered, cell);
            return Ok(new.with_cell(self.number, cell));
        }
        Ok(new)
    }

    fn refuse_change(&self, old: &Tuple, new: &Tuple) -> Result<()> {
        let is_changed = |column| match (old.cell(column), new.cell(column)) {
            (Some(old), Some(new)) => !old.has_text_of(new),
            (old, new) => old.is_some() != new.is_some(),
        };
        if is_changed(self.number) || self.key.is_some_and(is_changed) {
            let hint = "Leave both columns out of the update, or cancel the row and insert another.";
            return Err(Invalid::new("a row's number and key cannot be changed once the number is given").hint(hint))
                .of(&self.tag);
        }
        Ok(())
    }

    /// The move that a number from the client calls for. A row that moves to another partition comes here
    /// with the number that it has just been offered.
    fn supplied(&self, named: &NamedHandle, row: &Tuple, number: Cell, earlier: Option<Offer>) -> Result<Option<Move>> {
        let handle = named.to_draw()?;
        let series = SeriesTag::of(&handle.tag, FUNCTION)?;
        let (mut key_digits, mut digits) = (itoa::Buffer::new(), itoa::Buffer::new());
        let (number, hint) = (number.text(&mut digits), "Leave the column out of the statement, or give it null.");
        // Frameworks send these for a field that is not set, and the row could never be given a number.
        if matches!(&*number, "" | "0") {
            return Err(Invalid::new(format!("\"{number}\" is not a number of the series")).hint(hint)).of(&self.tag);
        }
        let Some((name, serial)) = series.place_of(&self.key_of(row, &mut key_digits)?, &number) else {
            return Ok(None);
        };
        let needed = series.move_past(&name.borrowed(), serial)?;
        let is_ahead =
            needed.is_some_and(|needed| !matches!(earlier, Some(Offer::Move(offered, _)) if offered == needed));
        if is_ahead && !handle.tag.row.caller_may_manage() {
            let fact =
                "The row's number is ahead of its counter, which only the tag's owner and the database's can move.";
            return Err(Problem::Denied { fact, hint: hint.to_owned() }).of(&self.tag);
        }
        Ok(needed)
    }
}
