//! Far leaps of the clock: noting one, and coming back from one that was a mistake.

use leaf_core::engine::{Detours, Leap, Position, Segment};
use leaf_core::time::Timestamp;

use super::{Author, Locked};
use crate::catalog::{self, Stamp, Tag};
use crate::shared::SlotRef;

/// Notes that the clock at `now` lifts the tag's counter from `last`.
///
/// Whoever writes `update_time` must do this first, since afterwards the leap no longer shows.
pub(super) fn note(tag: &mut Tag, last: Position, now: Timestamp) {
    let lift = |at| Some(tag.layout.bounds(tag.moment(at)).ok()?.lift(last));
    let through = lift(now).unwrap_or(last);
    // When the row was written the clock was right, so one that shows an earlier time is no reason to go back.
    let then = tag.row.update_time.filter(|_| tag.row.age_at(now) > Detours::FAR_SECONDS as f64);
    let leap = then.and_then(|since| Some(Leap { over: Segment { after: lift(since)?, through }, since }));
    let leap = leap.filter(|leap| leap.over.after < through);
    tag.row.detours.note(Segment { after: last, through }, leap);
}

impl Locked<'_> {
    /// Returns to where the counter stood before a leap. A slot never goes back, so the tag gets a new one.
    ///
    /// Only the worker may do this. A rollback would forget what had been drawn from the new slot.
    pub(super) fn come_back(mut self, Leap { over: leap, since }: Leap, slot: SlotRef, now: Timestamp) -> Tag {
        slot.close();
        let reserved = self.tag.reserved().max(slot.last());
        let row = &mut self.tag.row;
        row.detours.go_back(leap, reserved);
        (row.max_id, row.lifetime) = (self.tag.layout.max_id_through(leap.after), catalog::new_lifetime());
        // A copy that made its skip beyond the leap has yet to clear what its source issued within it.
        if row.last_skip.is_some_and(|skipped_at| skipped_at > since) {
            (row.stamp, row.last_skip, row.update_time) = (Some(Stamp::COPY.to_owned()), Some(now), Some(since));
        }
        self.save(Author::Other)
    }
}
