//! One call's wait for a segment. Every part of it can be cancelled, and ends by the deadline.

use std::time::{Duration, Instant};

use leaf_core::engine::{RefillRequest, Round, WorkerBlock};
use pgrx::PgSqlErrorCode;

use crate::catalog::Tag;
use crate::error::{Problem, Result, TimeoutCause};
use crate::pg::deadline::{self, Expired};
use crate::pg::lock;
use crate::pg::process::WaitEvent;
use crate::pg::sync::Listener;
use crate::pg::tuple::RowLockHolder;
use crate::settings;
use crate::shared::{Database, SlotRef, SlotState, Summons, uptime};

/// How often a waiting caller repeats its request, in case the worker has died with it.
const REMINDER: Duration = Duration::from_millis(100);
/// How often it tries again to start a worker.
const RETRY: Duration = Duration::from_millis(10);

pub struct Wait {
    pub deadline: Instant,
    began: Instant,
    /// The round of requests that we last joined. `None` until we have asked.
    joined: Option<Round>,
    /// Whether no one had asked before us.
    is_cold: bool,
    /// Why the worker had not answered when we last asked.
    block: Option<WorkerBlock>,
    /// Since when we could lock the table, and the worker could not.
    ahead_of_worker: Option<Instant>,
}

impl Wait {
    pub fn new() -> Self {
        let began = Instant::now();
        Self {
            deadline: began + settings::wait_timeout(),
            began,
            joined: None,
            is_cold: false,
            block: None,
            ahead_of_worker: None,
        }
    }

    /// Leaves a request in the slot. [`Wait::sleep`] takes it to the worker.
    pub fn ask(&mut self, state: &mut SlotState, need: RefillRequest) {
        self.is_cold |= self.joined.is_none() && state.refills.asked().is_none();
        state.refills.ask(need, &mut self.joined, uptime());
        self.block = state.refills.block();
    }

    /// Whether the worker has had time to try again, so that what it says blocks it is no old news.
    pub fn has_lasted(&self) -> bool {
        self.began.elapsed() >= REMINDER
    }

    /// Counts a stall, if there was one.
    pub fn end(&self, state: &mut SlotState) {
        if self.joined.is_some() {
            state.refills.count_stall(self.began.elapsed(), self.is_cold, uptime());
        }
    }

    /// Calls the worker, and returns when the slot is worth another look.
    pub fn sleep(&mut self, tag: &Tag, slot: SlotRef, holder: RowLockHolder, listener: Listener) -> Result<()> {
        let summons = Database::current().request(slot);
        let problem = match self.on_lock(slot, holder) {
            Err(problem) => problem,
            Ok(has_waited) => match self.reason_to_stop(tag, slot, summons) {
                Some(problem) => problem,
                None if has_waited => return Ok(()),
                None => {
                    let patience = if summons == Summons::NoRoom { RETRY } else { REMINDER };
                    listener.sleep(
                        patience.min(self.deadline.saturating_duration_since(Instant::now())),
                        WaitEvent::Segment,
                    );
                    return Ok(());
                }
            },
        };
        if let Some(mut state) = slot.lock() {
            self.end(&mut state);
        }
        Err(tag.error(problem))
    }

    /// Waits for the lock that keeps the worker out, if one does, so that the deadlock detector
    /// sees what we are really waiting for. Returns whether the row's holder has ended.
    fn on_lock(&mut self, slot: SlotRef, holder: RowLockHolder) -> std::result::Result<bool, Problem> {
        let table = slot.key.table;
        let ahead_of_worker = self.ahead_of_worker.take();
        match (self.block, holder) {
            (Some(WorkerBlock::RowLocked), RowLockHolder::Other(xid)) => {
                deadline::until(self.deadline, || lock::wait_for_transaction(xid))
                    .map_err(|Expired| Problem::NoSegment(TimeoutCause::RowLocked))?;
                return Ok(true);
            }
            (Some(WorkerBlock::TableLocked), _) => {
                deadline::until(self.deadline, || lock::wait_for_table(table))
                    .map_err(|Expired| Problem::NoSegment(TimeoutCause::TableLocked))?;
                // PostgreSQL lets us past a queued lock request that waits for a lock of ours. The worker
                // stays behind that request, which is a deadlock that the detector cannot see.
                if lock::holds_lock_on(table) {
                    let since = self.ahead_of_worker.insert(ahead_of_worker.unwrap_or_else(Instant::now));
                    if since.elapsed() > lock::deadlock_timeout() {
                        return Err(Problem::Deadlock);
                    }
                }
            }
            _ => {}
        }
        Ok(false)
    }

    fn reason_to_stop(&self, tag: &Tag, slot: SlotRef, summons: Summons) -> Option<Problem> {
        let upstream = || tag.row.upstream.clone().unwrap_or_default();
        let failure = self.block.and_then(|_| slot.lock()?.failure());
        let cause = match (self.block, failure) {
            // The coordinator has nothing left, so there is nothing to wait for.
            (Some(WorkerBlock::NoLease), Some(failure))
                if failure.code == PgSqlErrorCode::ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED =>
            {
                return Some(Problem::NoLease { upstream: upstream(), failure });
            }
            _ if Instant::now() < self.deadline => return None,
            _ if summons == Summons::NoRoom => TimeoutCause::NoWorker,
            (Some(WorkerBlock::RowLocked), _) => TimeoutCause::RowLocked,
            (Some(WorkerBlock::TableLocked), _) => TimeoutCause::TableLocked,
            (Some(WorkerBlock::Sealed), _) => TimeoutCause::Sealed,
            (Some(WorkerBlock::Unconfirmed), _) => TimeoutCause::Standby,
            (Some(WorkerBlock::NoLease), failure) => {
                TimeoutCause::Coordinator { upstream: upstream(), cause: failure.map(|failure| failure.text) }
            }
            (Some(WorkerBlock::Failed), Some(failure)) => TimeoutCause::Failed(failure.text),
            (Some(WorkerBlock::Failed) | None, _) => TimeoutCause::Slow,
        };
        Some(Problem::NoSegment(cause))
    }
}
