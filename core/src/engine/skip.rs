//! How far a copy of a tag's row skips, to clear what its source has issued since.
//!
//! Skips of one fixed size collide: two copies of one source land on the same value. So an automatic
//! skip grows with the time that the copy has missed, and grows faster than the tag is drawn from.
//! A later copy then lands beyond where the source, or an earlier copy, can have got.

use super::plan::PACED_REACH_SECONDS;
use super::{Bounds, Detours, Position, Rhythm};

/// What every automatic skip starts with.
const BASE: u64 = 10_000_000;
/// A burst may have begun just as the copy was cut off: this many values a second, for this long.
const BURST_PER_SECOND: f64 = 10_000_000.0;
const BURST_SECONDS: f64 = 100.0;
/// The least rate that is allowed for, however quiet the tag has been.
const LEAST_PER_SECOND: f64 = 100_000.0;
/// A coordinator gives whole blocks at once, which no rate foretells. It may have given this many unseen.
const UNSEEN_LEASES: u64 = 8;
/// The recorded rate counts this many times over.
const MARGIN: f64 = 10.0;
const YEAR_SECONDS: f64 = 366.0 * 86_400.0;
/// How far a paced tag skips beyond what its source can have reserved: twice the lead of a burst.
const PACED_SECONDS: u64 = 10;
/// How much history a [`Rate`] averages over, and how far ahead it is trusted.
const RATE_WINDOW_SECONDS: f64 = 3600.0;

/// How fast a tag has lately been drawn from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rate {
    pub per_second: f64,
    /// How much history that rests on.
    pub seconds: f64,
}

impl Rate {
    /// The rate once `drawn` more values have gone in `elapsed` more seconds.
    #[must_use]
    pub fn after(self, drawn: u64, elapsed: f64) -> Self {
        let seconds = (self.seconds + elapsed.max(0.0)).max(1.0);
        let per_second = (self.per_second * self.seconds + drawn as f64) / seconds;
        Self { per_second, seconds: seconds.min(RATE_WINDOW_SECONDS) }
    }
}

/// What sizes a tag's skip.
#[derive(Debug, Clone, Copy, Default)]
pub struct Skip {
    /// The tag's `failover_gap`. Without one, the skip is automatic.
    pub gap: Option<u64>,
    pub rate: Rate,
    /// The seconds since the row was last written.
    pub missed: f64,
    /// The largest block that it has lately leased to a shard.
    pub lease: u64,
}

impl Skip {
    /// Where a counter at `last` goes on from. The skip starts from the floor, or today's floor would
    /// swallow a gap that was added to yesterday's position. Nor may it be spent on what was used ahead,
    /// which the source steps over too.
    pub fn landing(&self, last: Position, bounds: &Bounds, detours: &Detours) -> Position {
        let Rhythm::Paced { per_second } = bounds.rhythm else {
            let from = detours.clear_after(bounds.lift(last)).after;
            return from + self.size(bounds.room(from));
        };
        // A counter that was ahead of the clock may have stayed as far ahead.
        let kept_lead = last.saturating_add((self.missed.max(0.0) * per_second as f64) as u64).min(bounds.ceiling);
        let landing = kept_lead.max(bounds.floor + PACED_REACH_SECONDS * per_second) + PACED_SECONDS * per_second;
        detours.lengthen(last, landing, bounds.floor).min(bounds.ceiling).max(last)
    }

    /// How many of `room` positions to pass over. It is never more than half of them.
    pub fn size(&self, room: u64) -> u64 {
        let tenth = room.div_ceil(10);
        if let Some(gap) = self.gap {
            return gap.min(tenth);
        }
        // A row from the far future was written by a wrong clock. Its copies must still land apart.
        let is_from_future = self.missed < -(Detours::FAR_SECONDS as f64);
        let missed =
            if is_from_future { self.missed.rem_euclid(YEAR_SECONDS) } else { self.missed.clamp(0.0, YEAR_SECONDS) };
        let allowance = scale(room) * unforeseen(missed) + MARGIN * self.rate.per_second * missed;
        let leases = self.lease.saturating_mul(UNSEEN_LEASES);
        BASE.min(tenth).saturating_add(leases).saturating_add(allowance as u64).min(room.div_ceil(2))
    }

    /// Whether `room` is too little for the whole allowance. A backup's age then pays for no other skip.
    pub fn is_cramped(room: u64) -> bool {
        scale(room) < 1.0
    }

    /// Whether a copy that missed the next hour, at the recorded rate, would skip too little of
    /// `room`. A short history is not stretched to more than [`MARGIN`] times its length.
    pub fn falls_short(&self, room: u64) -> bool {
        let missed = RATE_WINDOW_SECONDS.min(MARGIN * self.rate.seconds);
        self.rate.per_second * missed > Self { missed, ..*self }.size(room) as f64
    }
}

/// What is allowed for in `seconds`, whatever the recorded rate.
fn unforeseen(seconds: f64) -> f64 {
    BURST_PER_SECOND * seconds.min(BURST_SECONDS) + LEAST_PER_SECOND * seconds
}

/// A small range gets the same allowance, scaled so that a whole year of it takes a tenth.
fn scale(room: u64) -> f64 {
    (room.div_ceil(10) as f64 / unforeseen(YEAR_SECONDS)).min(1.0)
}
