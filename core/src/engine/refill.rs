//! What callers and the worker tell each other about a slot's next segment, and how that has gone.

use std::time::Duration;

use super::Node;
use crate::time::Uptime;

/// How many refills make a run.
const RUN: u32 = 50;
/// The unit of their durations. They saturate at 6.5 seconds.
const TICK: Duration = Duration::from_micros(100);
/// How long stalls and failures count as recent.
const RECENT: Duration = Duration::from_secs(15 * 60);
/// Stalls are a problem when this many are recent, or one of them took this long.
const MANY_STALLS: u8 = 10;
const LONG_STALL: Duration = Duration::from_millis(100);

/// What keeps the worker from meeting a request. It keeps trying.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkerBlock {
    RowLocked,
    /// The table of tags, or the sequence that the tag follows.
    TableLocked,
    /// The reservation is committed, and a synchronous standby has yet to confirm it.
    Unconfirmed,
    /// An attached tag has no stock or no node number.
    NoLease,
    Sealed,
    Failed,
}

/// Numbers the requests, so that a waiting caller adds its need to each only once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Round(u16);

/// What a segment is wanted for.
#[derive(Debug, Clone, Copy)]
pub struct RefillRequest {
    /// How many positions callers are waiting for.
    pub count: u64,
    /// The node number that they draw as.
    pub node: Option<Node>,
}

#[derive(Debug, Clone, Copy)]
struct Request {
    since: Ticks,
    need: RefillRequest,
    block: Option<WorkerBlock>,
}

/// A time in units of [`TICK`], which wraps round after days.
type Ticks = u32;

fn ticks(now: Uptime) -> Ticks {
    (now.since(Uptime::ZERO).as_nanos() / TICK.as_nanos()) as Ticks
}

/// Remembers an event for as long as it is [`RECENT`].
#[derive(Debug, Clone, Copy, Default)]
struct Recent {
    until_second: u32,
}

impl Recent {
    fn at(now: Uptime) -> Self {
        Self { until_second: (now + RECENT).since(Uptime::ZERO).as_secs() as u32 }
    }

    fn holds(self, now: Uptime) -> bool {
        now.since(Uptime::ZERO).as_secs() < self.until_second.into()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Refills {
    pub served: u32,
    pub stalls: u32,
    pub failures: u32,
    request: Option<Request>,
    round: Round,
    /// The longest refill of this run and of the one before, in units of [`TICK`].
    slowest: [u16; 2],
    recent_stalls: u8,
    stall: Recent,
    failure: Recent,
}

impl Refills {
    /// Asks for a segment. `joined` is the round that the caller last asked in.
    pub fn ask(&mut self, need: RefillRequest, joined: &mut Option<Round>, now: Uptime) {
        let before = self.request.map_or(0, |request| request.need.count);
        let count = before + if joined.replace(self.round) == Some(self.round) { 0 } else { need.count };
        self.request.get_or_insert(Request { since: ticks(now), need, block: None }).need =
            RefillRequest { count, ..need };
    }

    pub fn asked(&self) -> Option<RefillRequest> {
        self.request.map(|request| request.need)
    }

    pub fn block(&self) -> Option<WorkerBlock> {
        self.request?.block
    }

    /// Says why the request is still open. Returns whether that is news.
    pub fn report(&mut self, block: WorkerBlock) -> bool {
        self.request.as_mut().is_some_and(|request| request.block.replace(block) != Some(block))
    }

    /// Ends the request without a segment. Callers who still want one ask again.
    pub fn dismiss(&mut self) {
        self.request = None;
        self.round.0 = self.round.0.wrapping_add(1);
    }

    /// Ends the request with a segment.
    pub fn count_served(&mut self, now: Uptime) {
        let took = self.request.map_or(0, |request| ticks(now).wrapping_sub(request.since));
        if self.served.is_multiple_of(RUN) {
            self.slowest = [0, self.slowest[0]];
        }
        self.slowest[0] = self.slowest[0].max(took.try_into().unwrap_or(u16::MAX));
        self.served = self.served.wrapping_add(1);
        self.dismiss();
    }

    pub fn count_failure(&mut self, now: Uptime) {
        self.failures = self.failures.wrapping_add(1);
        self.failure = Recent::at(now);
    }

    /// Counts a call that has `waited` for a segment. A short wait on a `cold` slot, which had no
    /// segment on its way, is the price of a tag's first draw and no sign of trouble.
    pub fn count_stall(&mut self, waited: Duration, cold: bool, now: Uptime) {
        self.stalls = self.stalls.wrapping_add(1);
        let weight = if waited >= LONG_STALL { MANY_STALLS } else { u8::from(!cold) };
        if weight > 0 {
            let before = if self.stall.holds(now) { self.recent_stalls } else { 0 };
            self.recent_stalls = before.saturating_add(weight);
            self.stall = Recent::at(now);
        }
    }

    pub fn is_stalling(&self, now: Uptime) -> bool {
        self.recent_stalls >= MANY_STALLS && self.stall.holds(now)
    }

    pub fn is_failing(&self, now: Uptime) -> bool {
        self.failure.holds(now)
    }

    /// The longest time from request to segment, of the last 50 to 100.
    pub fn slowest(&self) -> Option<Duration> {
        (self.served > 0).then(|| TICK * u32::from(self.slowest[0].max(self.slowest[1]).max(1)))
    }
}
