//! Reserving a segment. The worker and a caller that reserves for itself share this code.

use leaf_core::engine::{self, Generation, Node, Plan, PlanError, Process, RefillRequest, RowSnapshot, RowVersion};
use leaf_core::time::Timestamp;

use super::copy::{self, Skipped};
use super::follow::move_counter;
use super::{Author, Locked, leap};
use crate::catalog::{Provenance, Stamp, Tag};
use crate::error::Result;
use crate::pg::{value, zone};
use crate::shared::{self, SlotRef, SlotState};

#[derive(Clone, Copy)]
pub enum Reserver {
    Worker,
    /// This process, within its caller's transaction.
    Caller(Process),
}

/// A segment that has been written to its row.
pub struct Reservation {
    generation: Generation,
    plan: Plan,
    version: RowVersion,
    node: Option<Node>,
}

impl Reservation {
    /// Lets the slot resume or hand back this segment later, even if it is never served.
    pub fn record(&self, state: &mut SlotState) {
        state.slot.record(self.generation, &self.plan, self.version);
    }

    /// Lets callers draw from the segment, unless the row has been changed since.
    pub fn serve(&self, slot: &SlotRef, state: &mut SlotState) {
        let now = shared::uptime();
        if state.slot.serve(slot.cursor(), self.generation, &self.plan, self.node, now) {
            state.refills.count_served(now);
        } else {
            state.refills.dismiss();
        }
    }
}

pub enum Outcome {
    Reserved(Reservation),
    Short(PlanError),
    Sealed,
    /// The slot is no longer the tag's, or its request has lapsed. Callers look again.
    Moved,
}

pub struct Reserved {
    /// The tag as it now stands.
    pub tag: Tag,
    pub outcome: Outcome,
    skipped: Option<Skipped>,
    has_come_back: bool,
}

impl Reserved {
    pub fn log(&self) {
        let name = value::printable(self.tag.name().to_owned());
        self.skipped.iter().for_each(Skipped::log);
        if self.has_come_back {
            pgrx::log!(
                "leaf_id: tag \"{name}\" came back from the future with the clock, and will step over what it issued there"
            );
        }
        if let Outcome::Reserved(Reservation { plan, version, .. }) = &self.outcome {
            pgrx::debug1!(
                "leaf_id: tag \"{name}\" reserved {} values, up to max_id {}",
                plan.segment.size(),
                version.max_id
            );
        }
    }
}

impl Locked<'_> {
    /// Reserves the next segment for `slot`.
    pub fn reserve(mut self, slot: SlotRef, request: RefillRequest, reserver: Reserver) -> Result<Reserved> {
        let stamp = Stamp::here(self.tags.oid());
        if stamp.judge(self.tag.row.stamp.as_deref()) == Provenance::Sealed {
            return Ok(Reserved { tag: self.tag, outcome: Outcome::Sealed, skipped: None, has_come_back: false });
        }
        let now = zone::now();
        let skipped = copy::skip_if_copy(&mut self.tag, self.followed.as_ref(), &stamp, Some(slot), now)?;
        if let (Reserver::Worker, Some(leap)) = (reserver, self.tag.way_back(now)) {
            let tag = self.come_back(leap, slot, now);
            return Ok(Reserved { tag, outcome: Outcome::Moved, skipped, has_come_back: true });
        }
        let ended = |tag, outcome| Ok(Reserved { tag, outcome, skipped, has_come_back: false });
        let age = self.before.age_at(now);
        let extend = |tag: &mut Tag| extend(tag, slot, request, reserver, now, age);
        let (generation, plan) =
            match move_counter(self.followed.as_ref(), &mut self.tag, Some(slot), Author::Slot, extend)?? {
                Ok(planned) => planned,
                Err(outcome) if self.tag.row.stamp != self.before.stamp => {
                    return ended(self.save(Author::Slot), outcome);
                }
                Err(outcome) => return ended(self.tag, outcome),
            };

        // The row is written even if `max_id` stays. Flushing this commit then flushes all earlier ones,
        // such as an outside allocator's that did not wait for the disk.
        let tag = self.save(Author::Slot);
        let (version, node) = (tag.version(), tag.row.leases.node);
        ended(tag, Outcome::Reserved(Reservation { generation, plan, version, node }))
    }
}

/// Plans the slot's next segment, and extends the row over it. `age` is the seconds since that was written.
fn extend(
    tag: &mut Tag,
    slot: SlotRef,
    request: RefillRequest,
    reserver: Reserver,
    now: Timestamp,
    age: f64,
) -> Result<std::result::Result<(Generation, Plan), Outcome>> {
    let Some(mut state) = slot.lock() else { return Ok(Err(Outcome::Moved)) };
    if matches!(reserver, Reserver::Worker) && state.refills.asked().is_none() {
        return Ok(Err(Outcome::Moved));
    }
    let snapshot = match reserver {
        Reserver::Worker => state.slot.snapshot(slot.cursor(), shared::uptime()),
        Reserver::Caller(caller) => state.slot.private_snapshot(slot.cursor(), caller, shared::uptime()),
    };
    let undisturbed = state.following.get().disturbed_at.map(|issued| state.slot.issued(slot.cursor()) - issued);
    drop(state);

    let row = tag.snapshot();
    let row = RowSnapshot { steps: undisturbed.map_or(row.steps, |drawn| row.steps.shared(drawn)), ..row };
    let plan = match engine::plan(&snapshot, &row, &tag.bounds_at(now)?, request.count) {
        _ if tag.lacks_leased_node() => return Ok(Err(Outcome::Short(PlanError::NoStock))),
        Err(error) => return Ok(Err(Outcome::Short(error))),
        Ok(plan) => plan,
    };
    leap::note(tag, plan.reached, now);
    tag.row.rate = tag.row.rate.after(snapshot.drawn, age);
    tag.row.max_id = tag.max_id_covering(plan.segment.through);
    let leases = &mut tag.row.leases;
    leases.blocks.trim(snapshot.last);
    leases.used_nodes.extend(request.node.filter(|node| !leases.used_nodes.contains(node)));
    Ok(Ok((snapshot.generation, plan)))
}
