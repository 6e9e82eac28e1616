//! `start`, `start + increment`, and so on up to `max_value`.

use super::Spec;
use crate::Invalid;
use crate::engine::Position;

#[derive(Debug, Clone, Copy)]
pub struct Plain {
    start: i64,
    increment: i64,
    max_value: i64,
}

impl Plain {
    pub(super) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let start = Invalid::unless_within("start", spec.start, 1..=i64::MAX)?;
        Ok(Self {
            start,
            increment: Invalid::unless_within("increment", spec.increment, 1..=i64::MAX)?,
            max_value: Invalid::unless_within("max_value", spec.max_value.unwrap_or(i64::MAX), start..=i64::MAX)?,
        })
    }

    /// The value at a position that some `bigint` covers.
    #[inline(always)]
    pub const fn value(&self, position: Position) -> i64 {
        self.start + (position.cast_signed() - 1) * self.increment
    }

    /// The position of `value`, if the tag has such a value.
    pub fn read(&self, value: i64) -> Option<Position> {
        let position = self.position_of(value);
        (position > 0 && value <= self.max_value && self.value(position) == value).then_some(position)
    }

    pub(super) const fn ceiling(&self) -> Position {
        self.position_of(self.max_value)
    }

    /// The position of the last value at or below `max_id`.
    pub(super) const fn position_of(&self, max_id: i64) -> Position {
        if max_id < self.start { 0 } else { ((max_id - self.start) / self.increment).cast_unsigned() + 1 }
    }

    pub(super) const fn just_below_next(&self, position: Position) -> i64 {
        self.value(position).saturating_add(self.increment - 1)
    }
}
