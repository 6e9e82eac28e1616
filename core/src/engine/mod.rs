//! The counter that every kind of tag shares.
//!
//! The counter stands at a [`Position`]. A [`plan`] says which [`Segment`] to reserve next. Once
//! that is on disk the [`Slot`] serves it, and callers draw from it through the [`Cursor`].

mod bounds;
mod cursor;
mod detours;
mod lineage;
mod pace;
mod packed;
mod plan;
mod refill;
mod skip;
mod slot;
mod step;
mod stock;

pub use bounds::{Bounds, Rhythm};
pub use cursor::{Cursor, Miss, Window, Word};
pub use detours::{Detours, Leap};
pub use lineage::{Identity, Lineage, Surroundings};
pub use plan::{Plan, PlanError, RowSnapshot, RowVersion, SlotSnapshot, plan};
pub use refill::{RefillRequest, Refills, Round, WorkerBlock};
pub use skip::{Rate, Skip};
pub use slot::{Drawn, Generation, Node, PACED_RENEWAL_SECONDS, Process, Slot, TakeArgs, TakeError};
pub use step::Steps;
pub use stock::{LeaseAnswer, Stock};

/// How far a tag has counted. The first value is at 1. No position exceeds `i64::MAX`, so a sum
/// of two cannot overflow.
pub type Position = u64;

/// The positions in `(after, through]`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Segment {
    pub after: Position,
    pub through: Position,
}

impl Segment {
    pub const fn size(self) -> u64 {
        self.through - self.after
    }

    /// How many of its positions lie above `position`.
    pub fn above(self, position: Position) -> u64 {
        self.through.saturating_sub(self.after.max(position))
    }
}
