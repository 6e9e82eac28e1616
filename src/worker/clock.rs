//! Notices when the wall clock steps back. Tags carry on regardless; this only tells people.

use std::time::Instant;

use leaf_core::time::Timestamp;

use crate::catalog::Tag;
use crate::pg::zone;
use crate::shared::Database;

/// A smaller step passes for jitter.
const TOLERANCE_MS: i64 = 5;

pub struct ClockWatch {
    database: Database,
    /// The wall clock, read no earlier than the monotonic one that `look` keeps with it.
    wall: Timestamp,
    monotonic: Instant,
    /// Whether any tag that we have served follows the clock.
    matters: bool,
    /// A row that was last written by then may be ahead for a step that has been reported.
    reported_through: Timestamp,
}

impl ClockWatch {
    pub fn new(database: Database) -> Self {
        let wall = zone::now();
        Self { database, wall, monotonic: Instant::now(), matters: false, reported_through: wall }
    }

    /// Compares the two clocks. The order of the readings makes a delay between them look like a
    /// step forward, never back.
    pub fn look(&mut self) {
        let elapsed = self.monotonic.elapsed().as_micros() as i64;
        let expected = Timestamp(self.wall.0 + elapsed);
        (self.wall, self.monotonic) = (zone::now(), Instant::now());
        if self.matters {
            self.report(expected, self.wall);
        }
    }

    /// Compares the clock with when a tag's row was last written, which shows a step back that
    /// happened while no worker ran.
    pub fn meet(&mut self, tag: &Tag) {
        if tag.layout.follows_clock() {
            self.matters = true;
            self.look();
            if let Some(written) = tag.row.update_time.filter(|&written| written > self.reported_through) {
                self.report(written, zone::now());
            }
        }
    }

    fn report(&mut self, expected: Timestamp, now: Timestamp) {
        let step = expected.millis_since(now);
        if step > TOLERANCE_MS {
            self.reported_through = self.reported_through.max(expected);
            self.database.note_clock_step();
            pgrx::log!(
                "leaf_id: the clock stepped back by {step} ms; tags that follow it count on from where they were"
            );
        }
    }
}
