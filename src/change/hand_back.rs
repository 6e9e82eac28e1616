//! Moving `max_id` to where drawing stopped.

use std::time::{Duration, Instant};

use leaf_core::engine::{Detours, Generation};

use super::follow::move_counter;
use super::{Author, Locked, leap};
use crate::catalog::{Provenance, Stamp, Tags};
use crate::error::Result;
use crate::pg::table::{Busy, Patience};
use crate::pg::{bgworker, process, xact, zone};
use crate::shared::{self, SlotRef};

/// How many slots are handed back in one transaction.
const BATCH: usize = 1000;
/// How long that may hold up DROP DATABASE and its like, which give up after five seconds.
const HOLD_UP: Duration = Duration::from_secs(1);

impl Locked<'_> {
    /// Closes the slot and sets `max_id` to where drawing stopped. Returns the slot's generation then.
    pub(super) fn lower_to_drawn(&mut self, slot: SlotRef) -> Result<Option<Generation>> {
        move_counter(self.followed.as_ref(), &mut self.tag, Some(slot), Author::Slot, |tag| {
            let mut state = slot.lock()?;
            let drawn = state.slot.drawn_since_refill(slot.cursor());
            let position = state.slot.hand_back(slot.cursor(), &tag.snapshot(), shared::uptime());
            if position != tag.reserved() {
                let now = zone::now();
                leap::note(tag, position, now);
                tag.row.rate = tag.row.rate.after(drawn, tag.row.age_at(now));
                tag.row.max_id = tag.layout.max_id_short_of_next(position);
            }
            Some(state.slot.generation())
        })
    }
}

/// Raises `max_id` to cover what was drawn under a private reservation that has been undone.
pub fn cover_drawn(slot: SlotRef) -> Result<()> {
    let (last, Some(tags)) = (slot.last(), Tags::await_write_in(slot.key.table)) else { return Ok(()) };
    if tags.find_by_slot(slot.key.id)?.is_some_and(|tag| tag.reserved() < last)
        && let Some(mut locked) = Locked::wait(&tags, slot.key.id)?
    {
        locked.tag.row.max_id = locked.tag.max_id_covering(last);
        locked.save(Author::Slot);
    }
    Ok(())
}

/// Hands back and frees every slot of the database.
///
/// The last process out does this, whether it is the worker or not. So a worker can make room for
/// another database's without disturbing anyone who draws, and a clean stop still skips nothing.
pub fn hand_back_all() {
    let began = Instant::now();
    for slots in SlotRef::all(|key| key.database == process::database()).chunks(BATCH) {
        if began.elapsed() > HOLD_UP && bgworker::database_is_wanted() {
            return shared::note_leftovers();
        }
        let hand_back = || slots.iter().filter_map(|slot| Some((slot, hand_back(*slot).ok()??))).collect::<Vec<_>>();
        let settled = xact::run(hand_back).unwrap_or_else(|failure| {
            pgrx::log!("leaf_id could not hand back unused values: {}", failure.text);
            Vec::new()
        });
        // A process that has joined meanwhile may be using the slot again.
        let freed = settled.iter().filter(|(slot, generation)| {
            slot.free_if(|state| {
                state.slot.generation() == *generation
                    && state.slot.segments() == [None; 2]
                    && state.refills.asked().is_none()
            })
        });
        if freed.count() < slots.len() {
            shared::note_leftovers();
        }
    }
}

/// Returns the generation in which the slot may be freed, unless a lock is in the way.
fn hand_back(slot: SlotRef) -> Result<Option<Generation>> {
    let close = || {
        slot.close();
        slot.lock().map(|state| state.slot.generation())
    };
    let Ok(tags) = Tags::write_in(slot.key.table, Patience::NoWait) else { return Ok(None) };
    let locked = tags.as_ref().map(|tags| Locked::new(tags, slot.key.id, Patience::NoWait)).transpose()?;
    let mut locked = match locked {
        Some(Err(Busy)) => return Ok(None),
        Some(Ok(Some(locked))) => locked,
        Some(Ok(None)) | None => return Ok(close()),
    };
    // A copy keeps its age, which sizes its skip, and that skip starts above all that was reserved. Nor is a
    // row dated by a clock that is far behind, or a copy of it would keep a lead that the tag never had.
    let is_copy = Stamp::here(slot.key.table).judge(locked.before.stamp.as_deref()) != Provenance::Own;
    let is_clock_behind =
        locked.tag.layout.follows_clock() && locked.before.age_at(zone::now()) < -(Detours::FAR_SECONDS as f64);
    if (is_copy || is_clock_behind) && slot.last() <= locked.tag.reserved() {
        return Ok(close());
    }
    let generation = locked.lower_to_drawn(slot)?;
    if locked.tag.row.max_id != locked.before.max_id {
        locked.save(Author::Slot);
    }
    Ok(generation)
}
