//! Milliseconds, node and sequence, from high bits to low. A position is an ID without its node.

use super::{OffClock, Spec};
use crate::Invalid;
use crate::engine::{Bounds, Node, Position, Rhythm};
use crate::time::Timestamp;

/// How many low bits of the sequence run on from one millisecond to the next. Were they to restart,
/// nearly every ID of a quiet tag would end in 0 and land on the same shard.
const CARRIED_BITS: u32 = 8;
/// The timestamp field lasts at least 17 minutes. It stops at 35,000 years, within `timestamptz`.
const MIN_TIME_BITS: u32 = 20;
const MAX_TIME_BITS: u32 = 50;

#[derive(Debug, Clone, Copy)]
pub struct Snowflake {
    epoch: Timestamp,
    bits: u32,
    node_bits: u32,
    sequence_bits: u32,
    last_milli: u64,
}

impl Snowflake {
    pub(super) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let width = |name, bits, range| Invalid::unless_within(name, Invalid::unless_given(name, bits)?, range);
        let node_bits = width("node_bits", spec.node_bits, 0..=20)?;
        let sequence_bits = width("sequence_bits", spec.sequence_bits, 4..=20)?;
        let bits = width("bits", spec.bits, node_bits + sequence_bits + MIN_TIME_BITS..=63)?;
        let epoch = Invalid::unless_given("epoch", spec.epoch)?;
        if !epoch.is_finite() {
            return Err(Invalid::new("epoch must be finite"));
        }
        let last_milli = (1 << (bits - node_bits - sequence_bits).min(MAX_TIME_BITS)) - 1;
        Ok(Self { epoch, bits, node_bits, sequence_bits, last_milli })
    }

    pub(super) fn nodes(&self) -> Option<u32> {
        (self.node_bits > 0).then_some(1 << self.node_bits)
    }

    #[inline(always)]
    const fn sequence_mask(&self) -> u64 {
        (1 << self.sequence_bits) - 1
    }

    #[inline(always)]
    fn milli(&self, at: Timestamp) -> Result<u64, OffClock> {
        let milli = u64::try_from(at.millis_since(self.epoch)).map_err(|_| OffClock::Early)?;
        if milli > self.last_milli { Err(OffClock::Late) } else { Ok(milli) }
    }

    #[inline(always)]
    pub fn bounds(&self, now: Timestamp) -> Result<Bounds, OffClock> {
        let milli = self.milli(now)?;
        Ok(Bounds {
            floor: (milli << self.sequence_bits).max(1),
            carry: self.sequence_mask() & ((1 << CARRIED_BITS) - 1),
            horizon: 0,
            ceiling: self.last_milli << self.sequence_bits | self.sequence_mask(),
            rhythm: Rhythm::Paced { per_second: 1000 << self.sequence_bits },
        })
    }

    #[inline(always)]
    pub const fn id(&self, position: Position, node: Node) -> i64 {
        let milli_and_node = (position >> self.sequence_bits) << self.node_bits | node as u64;
        (milli_and_node << self.sequence_bits | self.sequence(position)).cast_signed()
    }

    pub(super) const fn greatest_id(&self) -> i64 {
        i64::MAX >> (63 - self.bits)
    }

    /// Takes an ID apart, if it fits the layout.
    pub fn read(&self, id: i64) -> Option<(Position, Node)> {
        let id = u64::try_from(id).ok().filter(|&id| id > 0 && id >> self.bits == 0)?;
        let node = (id >> self.sequence_bits) & ((1 << self.node_bits) - 1);
        let milli = id >> (self.sequence_bits + self.node_bits);
        (milli <= self.last_milli).then_some((milli << self.sequence_bits | self.sequence(id), node as Node))
    }

    #[inline(always)]
    pub const fn sequence(&self, position: Position) -> u64 {
        position & self.sequence_mask()
    }

    pub fn time_of(&self, position: Position) -> Timestamp {
        let milli = (position >> self.sequence_bits).min(self.last_milli);
        Timestamp(self.epoch.0.saturating_add(milli.cast_signed() * 1000))
    }

    /// The smallest ID that any node can draw at `at` or later.
    pub fn first_id_at(&self, at: Timestamp) -> Result<i64, OffClock> {
        Ok(self.id(self.milli(at.max(self.epoch))? << self.sequence_bits, 0))
    }

    /// A position above which every node's IDs exceed `id`.
    pub fn position_past(&self, id: i64) -> Position {
        let milli = u64::try_from(id).unwrap_or(0) >> (self.sequence_bits + self.node_bits);
        milli.min(self.last_milli) << self.sequence_bits | self.sequence_mask()
    }
}
