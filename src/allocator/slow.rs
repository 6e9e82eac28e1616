//! The draws that need the slot's lock: take a new window, or get a segment and then take one.

use std::time::Instant;

use leaf_core::engine::{Bounds, Drawn, Miss, Position, RefillRequest, TakeArgs, TakeError, Window, WorkerBlock};
use leaf_core::time::Timestamp;

use super::source::Source;
use super::wait::Wait;
use super::{Handle, clock};
use crate::error::{OfTag, Problem, Result, TimeoutCause};
use crate::pg::process::{self, WaitEvent};
use crate::pg::sync::Listener;
use crate::pg::tuple::RowLockHolder;
use crate::pg::{lock, zone};
use crate::shared::{Database, SlotRef, SlotState, uptime};
use crate::{private, settings};

/// What a caller asks of a tag.
#[derive(Clone, Copy)]
pub struct DrawRequest {
    /// How many consecutive positions to draw now.
    pub count: u64,
    /// How many it would take instead, as far as the tag's range has room.
    pub up_to: u64,
    /// How many it is going to draw in all, these included.
    pub batch: u64,
    /// Whether the positions are for a shard, which shows them with a node number of its own.
    pub is_leased: bool,
    /// The highest position that the caller has a use for.
    pub ceiling: Position,
}

impl DrawRequest {
    pub const ONE: Self = Self::consecutive(1);

    pub const fn consecutive(count: u64) -> Self {
        Self { count, up_to: count, batch: count, is_leased: false, ceiling: Position::MAX }
    }

    pub const fn leased(count: u64) -> Self {
        Self { is_leased: true, ..Self::consecutive(count) }
    }
}

/// Where a slow draw stands.
///
/// ```text
/// FirstTry ──► ReadingRow ──► InformedTry ──► Done
///    │             ▲              │
///    ▼             │              ▼
///  Done            └─── Waiting, or ReservingPrivately
/// ```
enum Stage {
    /// Trying the slot on what the handle knows, with the ticket that missed.
    FirstTry(Miss),
    ReadingRow,
    /// Trying the slot on a row that has just been read. Only such a try may ask or give up.
    InformedTry(RowLockHolder),
    Waiting(SlotRef, RowLockHolder, Listener),
    ReservingPrivately(SlotRef, Terms),
    Done(Drawn, Terms),
    /// The tag's sequence has turned out to be one that only `nextval` can draw from.
    LeftToNextval,
}

/// Where the caller may draw, and what it would need of a new segment.
#[derive(Clone, Copy)]
struct Terms {
    count: u64,
    bounds: Bounds,
    refill: RefillRequest,
}

impl Handle {
    /// Draws under the slot's lock, and waits if need be. Returns the first position.
    ///
    /// `admit` checks that the tag suits the caller. It is asked again whenever the row is read
    /// again, because the name may have passed to another tag.
    pub fn draw(
        &mut self,
        miss: Miss,
        request: DrawRequest,
        admit: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Position> {
        self.draw_from_slot(miss, request, admit)?.ok_or_else(|| {
            let fact = "follows a sequence that is new in this transaction, or that only nextval can draw from";
            self.tag.error(Problem::Unsuited { fact, hint: "Draw one value at a time, or commit first." })
        })
    }

    /// The same, but `None` if the tag's values must come from `nextval`.
    pub(super) fn draw_from_slot(
        &mut self,
        miss: Miss,
        request: DrawRequest,
        admit: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Option<Position>> {
        // Only a member may have a slot, since the last member to leave hands them all back.
        Database::current();
        let mut wait = Wait::new();
        let (mut stage, mut at) = (Stage::FirstTry(miss), Timestamp(i64::MAX));
        loop {
            // The call's time never moves on, or a slow refill would always come too late. It does follow a
            // clock that is set back.
            at = at.min(zone::now());
            stage = match stage {
                Stage::FirstTry(miss) => {
                    admit(self)?;
                    self.try_slot(miss, None, request, at, &mut wait)?
                }
                Stage::ReadingRow => Stage::InformedTry(self.refresh_by(wait.deadline)?),
                Stage::InformedTry(holder) => {
                    admit(self)?;
                    self.try_slot(Miss::default(), Some(holder), request, at, &mut wait)?
                }
                Stage::Waiting(slot, holder, listener) => {
                    wait.sleep(&self.tag, slot, holder, listener)?;
                    Stage::FirstTry(Miss::default())
                }
                Stage::ReservingPrivately(slot, terms) => {
                    private::reserve(slot, terms.refill, &terms.bounds)?;
                    Stage::FirstTry(Miss::default())
                }
                Stage::Done(drawn, terms) => return Ok(Some(self.accept(&drawn, request, terms))),
                Stage::LeftToNextval => return Ok(None),
            };
        }
    }

    /// `holder` is known if the row has just been read.
    fn try_slot(
        &mut self,
        miss: Miss,
        holder: Option<RowLockHolder>,
        request: DrawRequest,
        at: Timestamp,
        wait: &mut Wait,
    ) -> Result<Stage> {
        if matches!(self.source, Source::Unfollowable(_) | Source::Rewritten { .. }) {
            return Ok(Stage::LeftToNextval);
        }
        let slot = *self.slot.get_or_insert_with(|| SlotRef::obtain(self.key));
        let start = self.follow(slot)?;
        let mut terms = self.terms(request, at)?;
        // Listen before looking, or the worker's answer could come in between and be missed.
        let informed = holder.map(|holder| (holder, slot.listen()));
        let Some(mut state) = slot.lock() else {
            self.slot = None;
            return Ok(Stage::ReadingRow);
        };
        let is_far_ahead = self.tag.layout.follows_clock() && self.tag.is_far_ahead(state.slot.frontier(), at);
        if is_far_ahead && holder.is_none() {
            return Ok(Stage::ReadingRow);
        }
        if matches!(self.source, Source::Following(..)) && state.following.get().left.map(|(_, start)| start) != start {
            return Ok(Stage::FirstTry(miss));
        }
        let room = terms.bounds.room(state.slot.last(slot.cursor()));
        terms.count = request.up_to.min(room).max(request.count);
        terms.refill.count = request.batch.max(terms.count);
        // A lock of ours on the sequence lets us past one that keeps the worker out.
        let is_ahead_of_worker = state.refills.block() == Some(WorkerBlock::TableLocked)
            && wait.has_lasted()
            && matches!(self.source, Source::Following(sequence, _) if lock::holds_lock_on(sequence));
        let informed = informed
            .map(|(holder, listener)| (if is_ahead_of_worker { RowLockHolder::Mine } else { holder }, listener));

        let taken = if !is_far_ahead || self.tag.way_back(zone::now()).is_none() {
            take(&mut state, slot, miss, terms)
        } else if holder.is_some_and(RowLockHolder::is_me) {
            // Only the worker can take the tag back. With no window, our first draw after this transaction asks it to.
            take(&mut state, slot, miss, terms).map(|drawn| Drawn { window: Window::default(), ..drawn })
        } else {
            state.slot.close(slot.cursor());
            Err(TakeError::Dry)
        };
        Ok(match (taken, informed) {
            (Ok(drawn), informed) => {
                wait.end(&mut state);
                if drawn.prefetch {
                    state.refills.ask(RefillRequest { count: 0, ..terms.refill }, &mut None, uptime());
                    drop((state, informed));
                    Database::current().request(slot);
                }
                Stage::Done(drawn, terms)
            }
            (Err(_), None) => Stage::ReadingRow,
            (Err(error), Some((holder, listener))) => {
                if error == TakeError::Dry && !holder.is_me() {
                    wait.ask(&mut state, terms.refill);
                }
                drop(state);
                match (error, holder) {
                    (TakeError::Exhausted, _) => return Err(self.tag.exhausted(&terms.bounds)),
                    (TakeError::Dry, RowLockHolder::MyShare) => {
                        return Err(self.tag.error(Problem::NoSegment(TimeoutCause::OwnShareLock)));
                    }
                    (TakeError::Dry, RowLockHolder::Mine) => Stage::ReservingPrivately(slot, terms),
                    (TakeError::Dry, _) => Stage::Waiting(slot, holder, listener),
                }
            }
        })
    }

    fn terms(&mut self, request: DrawRequest, at: Timestamp) -> Result<Terms> {
        let node = if request.is_leased { None } else { self.tag.configured_node().of(self.tag.name())? };
        if self.tag.layout.follows_clock() {
            clock::watch(&self.tag);
        }
        self.drawn_at = at;
        let bounds = self.tag.bounds_at(at)?;
        Ok(Terms {
            count: request.count,
            bounds: Bounds { ceiling: bounds.ceiling.min(request.ceiling), ..bounds },
            refill: RefillRequest { count: request.batch, node },
        })
    }

    /// Keeps the window that came with a draw, and sits out the pause that came with it.
    fn accept(&mut self, drawn: &Drawn, request: DrawRequest, terms: Terms) -> Position {
        if !drawn.pause.is_zero() {
            let until = Instant::now() + drawn.pause;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                process::sleep(left, WaitEvent::Pacing);
            }
        }
        self.window = if request.is_leased { Window::default() } else { drawn.window };
        self.last = drawn.first + terms.count - 1;
        self.node = drawn.node.or(terms.refill.node).unwrap_or(0);
        drawn.first
    }
}

fn take(state: &mut SlotState, slot: SlotRef, miss: Miss, terms: Terms) -> std::result::Result<Drawn, TakeError> {
    let Terms { count, bounds, refill } = terms;
    // A batch that cannot fit takes nothing. A ticket is counted as drawn already.
    if refill.count > count
        && bounds.room(state.slot.last(slot.cursor())) + u64::from(miss.holds_ticket()) < refill.count
    {
        return Err(TakeError::Exhausted);
    }
    // A ticket is good for one position, and the handle may have been given a cache since it was taken.
    let miss = if count == 1 { miss } else { Miss::default() };
    let (caller, prefetch_at) = (process::me(), settings::prefetch_at());
    state.slot.take(slot.cursor(), miss, &TakeArgs { count, bounds, caller, prefetch_at, now: uptime() })
}
