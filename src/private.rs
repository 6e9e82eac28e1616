//! Private reservation, by a transaction whose own write or lock keeps the worker from a tag's row.
//!
//! Such a reservation is undone if its transaction or savepoint rolls back. So no one else may draw
//! from the slot until then, and what was drawn stays drawn: the cursor is not moved back, and the
//! worker's next reservation starts above it.

use foldhash::{HashMap, HashSet};
use leaf_core::engine::{Bounds, PlanError, RefillRequest};
use once_cell::sync::Lazy;
use pgrx::pg_sys::SubTransactionId;

use crate::catalog::{self, Tags};
use crate::change::{self, Followed, Locked, Outcome, Reserved, Reserver};
use crate::error::{Problem, Result, TimeoutCause};
use crate::pg::hooks::{self, End};
use crate::pg::table::Patience;
use crate::pg::{Local, Oid, changes, process, wal, xact};
use crate::shared::{Database, SlotKey, SlotRef};

/// The current transaction's private reservations.
#[derive(Default)]
struct Holdings {
    /// Each slot, with the latest subtransaction that reserved for it, unless that has rolled back.
    slots: HashMap<SlotKey, (SlotRef, Option<SubTransactionId>)>,
    /// The slots of which a savepoint has undone a reservation.
    undone: HashMap<SlotKey, SlotRef>,
    /// The sequences whose files it has made, and drawn from with `nextval`.
    rewritten: HashSet<Oid>,
    duties: Vec<(SubTransactionId, Box<dyn FnOnce()>)>,
}

static HOLDINGS: Lazy<Local<Holdings>> = Lazy::new(|| {
    hooks::at_transaction_end(ended);
    Local::new(Holdings::default())
});

/// Reserves a segment within this transaction. If the row has gone or moved, the slot stays empty.
pub fn reserve(slot: SlotRef, request: RefillRequest, bounds: &Bounds) -> Result<()> {
    // The worker will have this slot to free, should the tag never commit.
    Database::current().ensure_worker();
    wal::force_flush_at_commit();
    HOLDINGS.borrow_mut().slots.insert(slot.key, (slot, Some(xact::current_subtransaction())));
    xact::with_scratch_memory(|| {
        let tags = Tags::write()?;
        if let Some(followed) = Followed::wait(catalog::sequence_of_slot(slot.key.id)) {
            followed.ensure_row(&tags, Patience::Wait)?.ok();
        }
        let Some(locked) = Locked::wait(&tags, slot.key.id)? else { return Ok(()) };
        let reserved = locked.reserve(slot, request, Reserver::Caller(process::me()))?;
        reserved.log();
        let Reserved { tag, outcome, .. } = reserved;
        match outcome {
            Outcome::Reserved(reservation) => slot.answer(|state| {
                reservation.record(state);
                reservation.serve(&slot, state);
                false
            }),
            Outcome::Moved => {}
            Outcome::Sealed => return Err(tag.error(Problem::Sealed)),
            Outcome::Short(PlanError::Exhausted(_)) => return Err(tag.exhausted(bounds)),
            Outcome::Short(PlanError::NoStock) => {
                let cause = Some("this transaction holds the row that the lease would be stored in".to_owned());
                let upstream = tag.row.upstream.clone().unwrap_or_default();
                return Err(tag.error(Problem::NoSegment(TimeoutCause::Coordinator { upstream, cause })));
            }
        }
        Ok(())
    })
}

/// Readies a sequence whose file this transaction has made, for `nextval` to draw from in our place.
pub fn leave_to_nextval(sequence: Oid) -> Result<()> {
    HOLDINGS.borrow_mut().rewritten.insert(sequence);
    xact::with_scratch_memory(|| {
        Followed::wait(Some(sequence)).map_or(Ok(()), |followed| change::prepare_for_nextval(&followed))
    })
}

/// Does `duty` if the current savepoint or transaction rolls back, while its slots are still its own. It must not fail.
pub fn before_rollback(duty: impl FnOnce() + 'static) {
    HOLDINGS.borrow_mut().duties.push((xact::current_subtransaction(), Box::new(duty)));
}

fn ended(end: End) {
    let first_undone = match end {
        End::Rollback(first) => first,
        End::NoCommit => 0,
        End::Imminent | End::Commit => SubTransactionId::MAX,
    };
    while let Some((_, duty)) = HOLDINGS.borrow_mut().duties.pop_if(|(level, _)| *level >= first_undone) {
        duty();
    }
    let release = |slot: &SlotRef| {
        // A handle may have cached values of the reservation.
        if end != End::Commit {
            changes::note();
        }
        slot.answer(|state| {
            state.slot.release(slot.cursor(), process::me(), end == End::Commit);
            true
        });
    };
    match end {
        // The client may have kept values from a savepoint that rolled back, and be committing them now.
        End::Imminent => {
            let undone = std::mem::take(&mut HOLDINGS.borrow_mut().undone);
            for slot in undone.into_values() {
                xact::with_snapshot(|| change::cover_drawn(slot)).unwrap_or_else(|error| error.raise());
            }
            let rewritten = std::mem::take(&mut HOLDINGS.borrow_mut().rewritten);
            for sequence in rewritten {
                xact::with_snapshot(|| change::catch_up_with_nextval(sequence)).unwrap_or_else(|error| error.raise());
            }
        }
        End::Rollback(first) => {
            let Holdings { slots, undone, .. } = &mut *HOLDINGS.borrow_mut();
            for (slot, held_in) in slots.values_mut() {
                if held_in.take_if(|held_in| *held_in >= first).is_some() {
                    release(slot);
                    undone.insert(slot.key, *slot);
                }
            }
        }
        End::Commit | End::NoCommit => {
            let Holdings { slots, .. } = std::mem::take(&mut *HOLDINGS.borrow_mut());
            Database::submit(slots.into_values().map(|(slot, _)| slot).inspect(release));
        }
    }
}
