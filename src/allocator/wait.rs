//! The draws that need the slot's lock: take a new window, or get a segment and then take one.

use std::time::{Duration, Instant};

use leaf_core::engine::{Bounds, Drawn, Lack, Miss, Node, Position, Round, Shortage, Trouble, Want, Window};
use pgrx::PgSqlErrorCode;

use super::{Demand, Handle};
use crate::catalog::{Tag, Tags};
use crate::error::{Delay, Error, OfTag, Problem, Result};
use crate::pg::deadline::{self, Expired};
use crate::pg::process::{self, WaitEvent};
use crate::pg::tuple::Claim;
use crate::pg::xact;
use crate::shared::{SlotRef, Summons};
use crate::{reserve, session, settings};

/// How often a waiting caller repeats its request, in case the worker has died with it.
const REMINDER: Duration = Duration::from_millis(100);
/// How often it tries again to start a worker.
const RETRY: Duration = Duration::from_millis(10);

/// One call's wait for a segment.
struct Wait {
    began: Instant,
    deadline: Instant,
    /// The round of requests that we last joined. `None` until we have asked.
    joined: Option<Round>,
    /// Whether no one had asked before us.
    is_cold: bool,
    /// Since when we could lock the table, and the worker could not.
    ahead_of_worker: Option<Instant>,
}

impl Handle {
    /// Draws under the slot's lock, and waits if need be. Returns the first position.
    ///
    /// `admit` checks that the tag suits the caller. It is asked again whenever the row is read
    /// again, because the name may have passed to another tag.
    pub fn draw(
        &mut self,
        mut miss: Miss,
        demand: Demand,
        admit: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Position> {
        let began = Instant::now();
        let deadline = began + settings::wait_timeout();
        let mut wait = Wait { began, deadline, joined: None, is_cold: false, ahead_of_worker: None };
        // Known only while the row is freshly read. We ask, or give up, on no older knowledge.
        let mut claim = None;
        loop {
            admit(self)?;
            let node = if demand.is_leased { None } else { self.tag.configured_node().of(self.tag.name())? };
            let bounds = self.tag.bounds()?;
            let database = session::database();
            let slot = *self.slot.get_or_insert_with(|| SlotRef::obtain(self.key));
            let listener = claim.map(|_| slot.listen());
            let Some(mut state) = slot.lock() else {
                (self.slot, miss) = (None, Miss::default());
                claim = Some(self.refresh_by(deadline)?);
                continue;
            };

            let now = Instant::now();
            let want =
                Want { count: demand.count, bounds, caller: process::me(), prefetch_at: settings::prefetch_at(), now };
            let taken = if demand.batch > demand.count && bounds.room(state.slot.last(slot.cursor())) < demand.batch - 1
            {
                Err(Lack::Exhausted)
            } else {
                state.slot.take(slot.cursor(), std::mem::take(&mut miss), &want)
            };
            let lack = match taken {
                Err(lack) => lack,
                Ok(drawn) => {
                    if wait.joined.is_some() {
                        state.refills.count_stall(now - began, wait.is_cold, now);
                    }
                    if drawn.prefetch {
                        state.refills.ask(0, node, &mut None, now);
                    }
                    drop((state, listener));
                    if drawn.prefetch {
                        database.enqueue(slot);
                        database.summon();
                    }
                    return Ok(self.accept(&drawn, demand, node));
                }
            };

            let (Some(holder), Some(listener)) = (claim.take(), listener) else {
                drop(state);
                claim = Some(self.refresh_by(deadline)?);
                continue;
            };
            if lack == Lack::Exhausted {
                return Err(self.tag.exhausted(&bounds));
            }
            match holder {
                Claim::MyShare => return Err(self.tag.error(Problem::NoSegment(Delay::OwnShareLock))),
                Claim::Mine => {
                    drop((state, listener));
                    self.reserve_privately(slot, demand, node, &bounds)?;
                    continue;
                }
                Claim::Nobody | Claim::Other(_) => {}
            }

            wait.is_cold |= wait.joined.is_none() && state.refills.asked().is_none();
            state.refills.ask(demand.batch, node, &mut wait.joined, now);
            let trouble = state.refills.trouble();
            drop(state);
            database.enqueue(slot);
            let summons = database.summon();

            let outcome = match wait.on_lock(slot, holder, trouble) {
                Ok(false) if now < deadline && !is_hopeless(slot, trouble) => {
                    let patience = if summons == Summons::NoRoom { RETRY } else { REMINDER };
                    listener.sleep(patience.min(deadline - now), WaitEvent::Segment);
                    continue;
                }
                Ok(true) => continue,
                Ok(false) | Err(GaveUp::TimedOut) => give_up(&self.tag, slot, trouble, summons),
                Err(GaveUp::Deadlock) => self.tag.error(Problem::Deadlock),
            };
            if let Some(mut state) = slot.lock() {
                state.refills.count_stall(wait.began.elapsed(), false, Instant::now());
            }
            return Err(outcome);
        }
    }

    /// Keeps the window that came with a draw, and sits out the pause that came with it.
    fn accept(&mut self, drawn: &Drawn, demand: Demand, configured_node: Option<Node>) -> Position {
        if !drawn.pause.is_zero() {
            let until = Instant::now() + drawn.pause;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                process::sleep(left, WaitEvent::Pacing);
            }
        }
        self.window = if demand.is_leased { Window::default() } else { drawn.window };
        self.last = drawn.first + demand.count - 1;
        self.node = drawn.node.or(configured_node).unwrap_or(0);
        drawn.first
    }

    /// Reserves within this transaction, whose own write or lock keeps the worker from the row.
    fn reserve_privately(&self, slot: SlotRef, demand: Demand, node: Option<Node>, bounds: &Bounds) -> Result<()> {
        // The worker will have this slot to free, should the tag never commit.
        session::database().summon();
        session::hold(slot);
        xact::with_scratch_memory(|| {
            let tags = Tags::write()?;
            let Some(locked) = tags.await_lock(slot.key.lifetime)? else { return Ok(()) };
            let outlook =
                slot.lock().map(|mut state| state.slot.private_outlook(slot.cursor(), process::me(), Instant::now()));
            let Some(outlook) = outlook else { return Ok(()) };

            let reserved = reserve::reserve(locked, &outlook, demand.batch, node)?;
            reserved.log();
            match &reserved.outcome {
                Ok(reservation) => slot.answer(|state| {
                    reservation.record(state);
                    reservation.serve(&slot, state);
                    false
                }),
                Err(Shortage::Exhausted(_)) => return Err(self.tag.exhausted(bounds)),
                Err(Shortage::NoStock) => {
                    let cause = Some("this transaction holds the row that the lease would be stored in".to_owned());
                    let upstream = self.tag.row.upstream.clone().unwrap_or_default();
                    return Err(self.tag.error(Problem::NoSegment(Delay::Coordinator { upstream, cause })));
                }
            }
            Ok(())
        })
    }
}

enum GaveUp {
    TimedOut,
    Deadlock,
}

impl Wait {
    /// Waits for the lock that keeps the worker out, if one does, so that the deadlock detector
    /// sees what we are really waiting for. Returns whether the row is worth another look at once.
    fn on_lock(&mut self, slot: SlotRef, holder: Claim, trouble: Option<Trouble>) -> std::result::Result<bool, GaveUp> {
        let table = slot.key.table;
        let ahead_of_worker = self.ahead_of_worker.take();
        match (trouble, holder) {
            (Some(Trouble::RowLocked), Claim::Other(xid)) => {
                deadline::until(self.deadline, || deadline::wait_for_transaction(xid))
                    .map_err(|Expired| GaveUp::TimedOut)?;
                return Ok(Instant::now() < self.deadline);
            }
            (Some(Trouble::TableLocked), _) => {
                deadline::until(self.deadline, || deadline::wait_for_table(table))
                    .map_err(|Expired| GaveUp::TimedOut)?;
                // A lock of ours lets us jump a queue that waits for us. The worker cannot follow.
                if deadline::holds_lock_on(table) {
                    let since = self.ahead_of_worker.insert(ahead_of_worker.unwrap_or_else(Instant::now));
                    if since.elapsed() > deadline::deadlock_timeout() {
                        return Err(GaveUp::Deadlock);
                    }
                }
            }
            _ => {}
        }
        Ok(false)
    }
}

/// Whether the coordinator has said that it has nothing left to lease.
fn is_hopeless(slot: SlotRef, trouble: Option<Trouble>) -> bool {
    let failure = || slot.lock()?.failure();
    trouble == Some(Trouble::NoLease)
        && failure().is_some_and(|failure| failure.code == PgSqlErrorCode::ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED)
}

fn give_up(tag: &Tag, slot: SlotRef, trouble: Option<Trouble>, summons: Summons) -> Error {
    let failure = slot.lock().and_then(|state| state.failure());
    let upstream = tag.row.upstream.clone().unwrap_or_default();
    let delay = match (trouble, failure) {
        (_, Some(failure)) if is_hopeless(slot, trouble) => return tag.error(Problem::NoLease { upstream, failure }),
        _ if summons == Summons::NoRoom => Delay::NoWorker,
        (Some(Trouble::RowLocked), _) => Delay::RowLocked,
        (Some(Trouble::TableLocked), _) => Delay::TableLocked,
        (Some(Trouble::Unconfirmed), _) => Delay::Standby,
        (Some(Trouble::NoLease), failure) => {
            Delay::Coordinator { upstream, cause: failure.map(|failure| failure.text) }
        }
        (Some(Trouble::Failed), Some(failure)) => Delay::Failed(failure.text),
        (Some(Trouble::Failed) | None, _) => Delay::Slow,
    };
    tag.error(Problem::NoSegment(delay))
}
