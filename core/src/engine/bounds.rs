//! Where a tag's counter may stand right now.

use super::Position;

/// How the clock divides a tag's positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rhythm {
    /// Not at all.
    Free,
    /// Into seconds or less. A full one borrows from the next.
    Paced { per_second: u64 },
    /// Into longer periods of `size` positions. A full one is an error.
    Periodic { size: u64 },
}

/// What a tag's layout and the clock allow, at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// The lowest position that may be drawn.
    pub floor: Position,
    /// The low bits that a jump to the floor keeps, so that they stay evenly spread.
    pub carry: u64,
    /// The floor of the next period if that starts within a second, otherwise 0.
    pub horizon: Position,
    /// The highest position that the tag will ever have.
    pub ceiling: Position,
    pub rhythm: Rhythm,
}

impl Bounds {
    /// The bounds of a tag that ignores the clock.
    pub const fn up_to(ceiling: Position) -> Self {
        Self { floor: 1, carry: 0, horizon: 0, ceiling, rhythm: Rhythm::Free }
    }

    /// The position to draw after `last`.
    #[inline]
    pub const fn next_after(&self, last: Position) -> Position {
        let next = last + 1;
        if next >= self.floor { next } else { self.floor + (next & self.carry) }
    }

    /// Where a counter at `last` stands once the clock has had its say.
    pub fn lift(&self, last: Position) -> Position {
        last.max(self.floor - 1)
    }

    /// The highest position that a counter at `last` can reach without the clock moving on.
    pub fn limit(&self, last: Position) -> Position {
        match self.rhythm {
            Rhythm::Periodic { size } => last.max(self.floor).next_multiple_of(size).min(self.ceiling),
            Rhythm::Free | Rhythm::Paced { .. } => self.ceiling,
        }
    }

    /// How many positions are left below that limit.
    pub fn room(&self, last: Position) -> u64 {
        self.limit(last).saturating_sub(self.lift(last))
    }

    /// How much of its range, period or timestamp field a counter at `last` has used, from 0 to 1.
    pub fn used_fraction(&self, last: Position) -> f64 {
        let whole = match self.rhythm {
            Rhythm::Periodic { size } => size,
            Rhythm::Free | Rhythm::Paced { .. } => self.ceiling.max(1),
        };
        (whole - self.room(last)) as f64 / whole as f64
    }
}
