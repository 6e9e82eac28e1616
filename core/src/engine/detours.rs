//! The way back from a clock that was wrongly set forward.
//!
//! A jump of the clock cannot be told from a long pause when it happens. So each stretch that the
//! counter leaps over is remembered. If the clock later turns up inside one, the counter returns
//! there, and steps over what it reserved in the future when that time really comes.

use super::{Position, Segment};
use crate::time::Timestamp;

/// How many leaps are remembered.
const LEAPS: usize = 8;

/// A stretch that the counter leapt over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leap {
    pub over: Segment,
    /// When the tag's row was last written before that.
    pub since: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Detours {
    /// In rising order. They may overlap `used_ahead`.
    pub unused: Vec<Leap>,
    /// Stretches that were reserved before a return. They are never reserved again.
    pub used_ahead: Vec<Segment>,
}

impl Detours {
    /// A shorter leap is not worth the return's break in order. It is longer than any mix-up of zones.
    pub const FAR_SECONDS: i64 = 36 * 3600;

    /// Notes that the clock has lifted the counter over `lift`, of which the part `leap` is a far one.
    pub fn note(&mut self, lift: Segment, leap: Option<Leap>) {
        let reached = leap.map_or(lift.through, |leap| leap.over.after);
        self.unused.retain(|leap| leap.over.through <= reached);
        // A leap that was noted with nothing reserved beyond it may have been drawn into since.
        self.shorten_to(lift.after);
        self.unused.extend(leap);
        self.unused.drain(..self.unused.len().saturating_sub(LEAPS));
    }

    /// Gives up the way back to `position` or below.
    pub fn leave_behind(&mut self, position: Position) {
        self.unused.retain(|leap| leap.over.through > position);
        self.shorten_to(position);
    }

    /// Makes each leap that ends beyond `position` start no earlier than that.
    fn shorten_to(&mut self, position: Position) {
        for Leap { over, .. } in self.unused.iter_mut().filter(|leap| leap.over.through > position) {
            over.after = over.after.max(position);
        }
    }

    /// The leap that a clock whose floor is `floor` has not yet left behind.
    pub fn leap_at(&self, floor: Position) -> Option<Leap> {
        self.unused.iter().copied().find(|leap| leap.over.through >= floor)
    }

    /// Returns to the start of `leap` from `reserved`.
    pub fn go_back(&mut self, leap: Segment, reserved: Position) {
        self.unused.retain(|earlier| earlier.over.through <= leap.after);
        self.step_over((reserved > leap.through).then_some(Segment { after: leap.through, through: reserved }));
    }

    /// Steps over what `other` has used ahead, too.
    pub fn absorb(&mut self, other: &Self) {
        self.step_over(other.used_ahead.iter().copied());
    }

    fn step_over(&mut self, used: impl IntoIterator<Item = Segment>) {
        self.used_ahead.extend(used);
        self.used_ahead.sort_unstable_by_key(|used| (used.after, used.through));
        self.used_ahead.dedup();
    }

    pub fn is_used_ahead(&self, position: Position) -> bool {
        self.used_ahead.iter().any(|used| (used.after + 1..=used.through).contains(&position))
    }

    /// Where a way from `from` to `to` ends, if what was used ahead does not count towards it. Stepping over a
    /// stretch gives a counter a lead, which is taken to last until a clock at `floor` is as far beyond it again.
    pub(super) fn lengthen(&self, from: Position, to: Position, floor: Position) -> Position {
        let on_the_way =
            self.used_ahead.iter().filter(|used| used.through > from && used.through + used.size() > floor);
        on_the_way.fold(to, |to, used| if used.after < to { to.saturating_add(used.size()) } else { to })
    }

    /// The first stretch above `position` that is clear of all that was used ahead.
    pub(super) fn clear_after(&self, position: Position) -> Segment {
        let step_over =
            |after: Position, used: &Segment| if used.after <= after { after.max(used.through) } else { after };
        let after = self.used_ahead.iter().fold(position, step_over);
        let through = self.used_ahead.iter().map(|used| used.after).find(|&start| start > after);
        Segment { after, through: through.unwrap_or(Position::MAX) }
    }
}
