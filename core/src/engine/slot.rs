//! One tag's segments, and every change to them. The owner keeps a slot behind a lock.
//!
//! A reservation takes four steps. With the tag's row locked: [`Slot::snapshot`], then
//! [`plan`](super::plan), then the write. After the commit: [`Slot::record`]. Once the commit is
//! safe against failover: [`Slot::serve`]. Whoever else changes the row calls [`Slot::close`] while
//! holding the row's lock, which voids any reservation between its first step and its last.

use std::time::Duration;

use super::pace::Pace;
use super::packed::Packed;
use super::plan::{OwnedRange, PACED_LEAST_SECONDS, PACED_REACH_SECONDS};
use super::step::RateSample;
use super::{
    Bounds, Cursor, Miss, Plan, Position, Rhythm, RowSnapshot, RowVersion, Segment, SlotSnapshot, Window, Word,
};
use crate::time::Uptime;

/// A paced tag asks for more when the clock is this near to the end of what is reserved.
const PACED_NOTICE_SECONDS: u64 = 15;
/// How long after a reservation that is.
pub const PACED_RENEWAL_SECONDS: u64 = PACED_REACH_SECONDS - PACED_NOTICE_SECONDS;

/// Counts how often a slot has been closed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Generation(u32);

/// A caller, by process ID.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Process(pub i32);

/// A server's number within a Snowflake ID or a template.
pub type Node = u32;

/// A request for consecutive positions.
#[derive(Debug, Clone, Copy)]
pub struct TakeArgs {
    pub count: u64,
    pub bounds: Bounds,
    pub caller: Process,
    /// Percent of a segment to use before the next is reserved.
    pub prefetch_at: u64,
    pub now: Uptime,
}

/// The answer to a [`TakeArgs`].
#[derive(Debug, Clone, Copy)]
pub struct Drawn {
    pub first: Position,
    /// What the caller may go on drawing from without the lock.
    pub window: Window,
    /// The node number that was leased along with the segment.
    pub node: Option<Node>,
    /// Whether the caller should ask for the next segment.
    pub prefetch: bool,
    /// How long the caller must wait before it returns the value.
    pub pause: Duration,
}

/// Why a [`TakeArgs`] was not met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TakeError {
    /// More must be reserved.
    Dry,
    /// No reservation would help.
    Exhausted,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Slot {
    generation: Generation,
    /// Nothing at or below this is ever drawn again. It lags while a window is open.
    last: Position,
    current: Packed<Segment>,
    next: Packed<Segment>,
    /// Open onto a part of the current segment, or empty.
    window: Window,
    /// The used part of the window before, for callers who took a ticket and now wait for the lock.
    previous: Window,
    /// The last position drawn from a window that is now shut.
    drawn: Packed<Position>,
    owned: Packed<OwnedRange>,
    /// The caller whose uncommitted transaction reserved the segments, and so owns the range.
    holder: Packed<Process>,
    node: Option<Node>,
    pace: Pace,
    sample: Packed<RateSample>,
    /// Tickets used in windows that are now shut.
    used: u64,
}

impl Slot {
    /// An empty slot that takes over this one's cursor, for another tag.
    #[must_use]
    pub fn recycled<W: Word>(mut self, cursor: &Cursor<W>) -> Self {
        self.close(cursor);
        Self { generation: self.generation, used: cursor.jumped(), ..Self::default() }
    }

    /// Draws what a caller could not draw from its copy of a window.
    pub fn take<W: Word>(&mut self, cursor: &Cursor<W>, miss: Miss, args: &TakeArgs) -> Result<Drawn, TakeError> {
        let TakeArgs { count, bounds, .. } = args;
        if self.holder.get().is_some_and(|holder| holder != args.caller) {
            return Err(TakeError::Dry);
        }
        let redeemed = cursor.redeem(miss, self.window).or(cursor.redeem(miss, self.previous));
        let first = redeemed
            .filter(|&position| position >= bounds.floor)
            .or_else(|| cursor.draw_within(self.window, bounds, *count).ok())
            .or_else(|| self.reopen(cursor, bounds, *count))
            .ok_or_else(|| if bounds.room(self.last) < *count { TakeError::Exhausted } else { TakeError::Dry })?;

        let drawn = first + count - 1;
        let (pause, paced_stop) = self.pace.admit(drawn, bounds, args.now);
        let (prefetch, prefetch_stop) = self.prefetch(drawn, args);
        let window = self.window.before(paced_stop.min(prefetch_stop));
        Ok(Drawn { first, window, node: self.node, prefetch, pause })
    }

    /// Opens a new window where `count` consecutive positions fit, and draws them.
    fn reopen<W: Word>(&mut self, cursor: &Cursor<W>, bounds: &Bounds, count: u64) -> Option<Position> {
        self.shut_window(cursor);
        loop {
            let current = self.current.get()?;
            self.skip_to(current.after);
            let first = bounds.next_after(self.last);
            let through = current.through.min(bounds.limit(self.last));
            if first + count - 1 <= through {
                self.window = cursor.open(first, through, count);
                return Some(first);
            }
            if bounds.room(self.last) < count {
                return None;
            }
            let spent = first > current.through;
            let next = match self.next.take() {
                // What is left is too short, but the next segment adjoins it: join them, and leave no gap.
                Some(next) if !spent && next.after == current.through => Some(Segment { after: current.after, ..next }),
                // Keep what is left, since the next reservation will most likely adjoin it.
                None if !spent => return None,
                // It is used up, or cannot be joined, so its rest becomes a gap.
                next => next,
            };
            self.current.set(next);
        }
    }

    fn shut_window<W: Word>(&mut self, cursor: &Cursor<W>) {
        let used = cursor.shut(std::mem::take(&mut self.window));
        if let Some(through) = used.through() {
            self.last = self.last.max(through);
            self.used += used.size();
            self.previous = used;
            self.drawn.set(through);
        }
    }

    /// Whether another segment is due now that `drawn` is taken, and where to look again.
    fn prefetch(&self, drawn: Position, args: &TakeArgs) -> (bool, Position) {
        let (Some(current), Some(sample), None) = (self.current.get(), self.sample.get(), self.holder.get()) else {
            return (false, Position::MAX);
        };
        if self.frontier() < args.bounds.horizon {
            return (true, Position::MAX);
        }
        if let Rhythm::Paced { per_second } = args.bounds.rhythm {
            // A burst may be far ahead of the clock, so it too must find some positions left.
            let [notice, least] = [PACED_NOTICE_SECONDS, PACED_LEAST_SECONDS]
                .map(|seconds| self.frontier().saturating_sub(seconds * per_second));
            let is_due = (args.bounds.floor >= notice || drawn >= least) && self.frontier() < args.bounds.ceiling;
            let stops = [notice, least].into_iter().filter(|&stop| stop > drawn);
            return (is_due, stops.min().unwrap_or(Position::MAX));
        }
        if self.next.get().is_some() || current.through >= args.bounds.limit(drawn) {
            return (false, Position::MAX);
        }
        let alarm = current.through - sample.step.min(current.size()) * (100 - args.prefetch_at) / 100;
        if drawn < alarm {
            return (false, alarm);
        }
        // A worker that dies loses the request, so ask again half way to the end.
        (true, drawn.midpoint(current.through) + 1)
    }

    /// The last position drawn or waiting in a segment.
    pub fn frontier(&self) -> Position {
        self.next.get().or(self.current.get()).map_or(self.last, |segment| segment.through.max(self.last))
    }

    /// Stops all drawing and drops the segments. If the row turns out not to have changed, the
    /// next reservation resumes where drawing stopped.
    pub fn close<W: Word>(&mut self, cursor: &Cursor<W>) {
        self.shut_window(cursor);
        // Forget the previous window too. If it was private and its reservation rolls back, a ticket
        // that is redeemed late would give a position that is not on disk.
        (self.current, self.next, self.previous) = Default::default();
        self.generation.0 = self.generation.0.wrapping_add(1);
    }

    /// Closes the slot and forgets where the counter stood, because positions are about to mean other values.
    pub fn restart<W: Word>(&mut self, cursor: &Cursor<W>) {
        self.close(cursor);
        *self = Self { generation: self.generation, holder: self.holder, used: self.used, ..Self::default() };
    }

    /// Closes the slot, never to draw `position` or below.
    pub fn skip_past<W: Word>(&mut self, cursor: &Cursor<W>, position: Position) {
        self.close(cursor);
        self.skip_to(position);
    }

    fn skip_to(&mut self, position: Position) {
        if position > self.last {
            self.last = position;
            self.pace.skip_to(position);
        }
    }

    /// The first step of a reservation that commits apart from any caller.
    pub fn snapshot<W: Word>(&mut self, cursor: &Cursor<W>, now: Uptime) -> SlotSnapshot {
        // We hold the row lock, so the private holder's transaction has ended. Its end-of-transaction
        // callback may not have run yet, so assume that it rolled back.
        if let Some(holder) = self.holder.get() {
            self.release(cursor, holder, false);
        }
        self.look(cursor, now)
    }

    /// The first step of a reservation inside `caller`'s transaction. No one else draws until
    /// [`Slot::release`].
    pub fn private_snapshot<W: Word>(&mut self, cursor: &Cursor<W>, caller: Process, now: Uptime) -> SlotSnapshot {
        if self.holder.get() != Some(caller) {
            self.snapshot(cursor, now);
            self.close(cursor);
            self.holder.set(caller);
        }
        self.look(cursor, now)
    }

    fn look<W: Word>(&self, cursor: &Cursor<W>, now: Uptime) -> SlotSnapshot {
        SlotSnapshot {
            generation: self.generation,
            last: self.last(cursor),
            drawn: self.drawn_since_refill(cursor),
            frontier: self.frontier(),
            owned: self.owned.get(),
            step: self.sample.get().map_or(0, |sample| sample.next(self.issued(cursor), now)),
        }
    }

    /// Ends `caller`'s private use of the slot. What it drew stays drawn, even if it rolled back.
    pub fn release<W: Word>(&mut self, cursor: &Cursor<W>, caller: Process, committed: bool) {
        if self.holder.get() == Some(caller) {
            self.close(cursor);
            self.holder.take();
            // After a rollback, another writer could bring the row to the same version.
            self.owned.set(self.owned.get().filter(|_| committed));
        }
    }

    /// Notes that `plan` was written, leaving the row at `version`.
    pub fn record(&mut self, generation: Generation, plan: &Plan, version: RowVersion) {
        if generation == self.generation {
            self.owned.set(OwnedRange { after: plan.owned_after, version });
        }
    }

    /// Lets callers draw from the planned segment. Returns false if the slot was closed meanwhile.
    pub fn serve<W: Word>(
        &mut self,
        cursor: &Cursor<W>,
        generation: Generation,
        plan: &Plan,
        node: Option<Node>,
        now: Uptime,
    ) -> bool {
        if generation != self.generation {
            return false;
        }
        let segment = plan.segment;
        match (self.current.get(), self.next.get()) {
            (None, _) => {
                self.current.set(segment);
                self.skip_to(segment.after);
            }
            (Some(_), None) => self.next.set(segment),
            (Some(_), Some(next)) if next.through == segment.after => {
                self.next.set(Segment { after: next.after, ..segment });
            }
            (Some(_), next) => {
                self.shut_window(cursor);
                self.current.set(next);
                self.next.set(segment);
            }
        }
        self.node = node;
        self.sample.set(RateSample { step: plan.step, at: now, issued: self.issued(cursor) });
        true
    }

    /// Notes that there is no room above `position`, so that callers stop waiting for it.
    pub fn exhaust(&mut self, position: Position) {
        if self.current.get().is_none() {
            self.last = self.last.max(position);
        }
    }

    /// Closes the slot and returns the last position that the locked `row` has to cover. That is
    /// less than it covers now by the unused tail, or more if a private reservation rolled back.
    pub fn hand_back<W: Word>(&mut self, cursor: &Cursor<W>, row: &RowSnapshot, now: Uptime) -> Position {
        let owned = self.snapshot(cursor, now).owned.filter(|owned| owned.version == row.version);
        self.close(cursor);
        self.owned.take();
        owned.map_or(row.reserved, |owned| owned.after).max(self.last)
    }

    pub const fn generation(&self) -> Generation {
        self.generation
    }

    pub fn is_private(&self) -> bool {
        self.holder.get().is_some()
    }

    /// The position that the counter stands at.
    pub fn last<W: Word>(&self, cursor: &Cursor<W>) -> Position {
        cursor.used(self.window).through().unwrap_or(self.last)
    }

    /// The last position drawn from this slot.
    pub fn last_drawn<W: Word>(&self, cursor: &Cursor<W>) -> Option<Position> {
        cursor.used(self.window).through().or(self.drawn.get())
    }

    /// How many values have been drawn from this slot.
    pub fn issued<W: Word>(&self, cursor: &Cursor<W>) -> u64 {
        (self.used + cursor.used(self.window).size()).saturating_sub(cursor.jumped())
    }

    pub fn drawn_since_refill<W: Word>(&self, cursor: &Cursor<W>) -> u64 {
        self.issued(cursor).saturating_sub(self.sample.get().map_or(0, |sample| sample.issued))
    }

    /// Whether the slot would resume where it stopped, from a row at this version.
    pub fn owns(&self, version: RowVersion) -> bool {
        self.owned.get().is_some_and(|owned| owned.version == version && owned.after <= self.last)
    }

    /// The current and the next segment.
    pub fn segments(&self) -> [Option<Segment>; 2] {
        [self.current.get(), self.next.get()]
    }

    /// The size chosen for the latest segment.
    pub fn step(&self) -> Option<u64> {
        self.sample.get().map(|sample| sample.step)
    }
}
