//! Decides what to reserve next, from what the slot knows and what the tag's row says.

use super::{Bounds, Detours, Generation, Position, Rhythm, Segment, Steps, Stock};

/// How far ahead of the clock a paced tag reserves, and so how far ahead it is after a crash.
pub(super) const PACED_REACH_SECONDS: u64 = 60;
/// The least that it reserves. Were that the whole reach, each crash would add a minute to its lead.
pub(super) const PACED_LEAST_SECONDS: u64 = 2;

/// Identifies one state of a row's `max_id`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowVersion {
    pub version: i64,
    pub max_id: i64,
}

/// An unbroken run of reservations: while the row is still at `version`, everything reserved above
/// `after` is this slot's, to draw or to hand back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct OwnedRange {
    pub after: Position,
    pub version: RowVersion,
}

/// A tag's row, as far as planning goes.
#[derive(Debug, Clone, Copy)]
pub struct RowSnapshot<'a> {
    pub version: RowVersion,
    /// The last position that `max_id` covers.
    pub reserved: Position,
    pub steps: Steps,
    /// What the tag is confined to, if it is attached and counts from leased blocks.
    pub stock: Option<&'a Stock>,
    pub detours: &'a Detours,
}

/// A slot, as far as planning goes. It must be taken while holding the row's lock.
#[derive(Debug, Clone, Copy)]
pub struct SlotSnapshot {
    pub generation: Generation,
    /// The last position drawn.
    pub last: Position,
    /// How many values have been drawn since the latest segment was served.
    pub drawn: u64,
    /// The last position drawn or waiting in a segment.
    pub(super) frontier: Position,
    pub(super) owned: Option<OwnedRange>,
    /// The size that the recent rate calls for.
    pub(super) step: u64,
}

/// A reservation to make. The row's `max_id` must come to cover `segment.through`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    pub segment: Segment,
    /// Where the counter stands, before the clock lifts it.
    pub reached: Position,
    pub(super) owned_after: Position,
    pub(super) step: u64,
}

/// Why nothing can be reserved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlanError {
    /// The range, period or timestamp field has no room above this position.
    Exhausted(Position),
    /// The leased blocks are used up.
    NoStock,
}

/// Plans the next segment. It covers `needed` positions, if they fit, for callers who are waiting.
pub fn plan(slot: &SlotSnapshot, row: &RowSnapshot, bounds: &Bounds, needed: u64) -> Result<Plan, PlanError> {
    let owned = slot.owned.filter(|owned| owned.version == row.version);
    let reached = owned.map_or(row.reserved, |owned| owned.after).max(slot.frontier);
    let mut free = row.detours.clear_after(bounds.lift(reached));

    let mut cap = bounds.room(free.after) / 100;
    let needed = if needed <= bounds.room(free.after) { needed } else { 0 };
    if let Some(stock) = row.stock {
        free = stock.next_after(free.after).ok_or(PlanError::NoStock)?;
        cap = stock.latest_size() / 10;
    }

    let Segment { after, .. } = free;
    let step = match bounds.rhythm {
        Rhythm::Paced { per_second } => (bounds.floor + PACED_REACH_SECONDS * per_second)
            .saturating_sub(after + 1)
            .max(PACED_LEAST_SECONDS * per_second),
        Rhythm::Free | Rhythm::Periodic { .. } => row.steps.fit(slot.step, cap),
    };
    let through = match bounds.rhythm {
        // In a period's last second, reach into the next one, so that its first draw need not wait.
        Rhythm::Periodic { size } if after < bounds.horizon => {
            bounds.horizon - 1 + row.steps.fit(slot.step, size / 100).min(size)
        }
        _ if bounds.room(after) == 0 => return Err(PlanError::Exhausted(after)),
        _ => after + step.max(needed).min(bounds.room(after)),
    };
    let owned_after = owned.map_or(reached, |owned| owned.after);
    Ok(Plan { segment: Segment { after, through: through.min(free.through) }, reached, owned_after, step })
}
