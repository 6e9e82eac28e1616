//! Copies, which skip ahead.

use leaf_core::engine::{Bounds, Node, Position};
use leaf_core::time::{Moment, Timestamp};

use super::follow::{Followed, raise_counter};
use super::{Author, Locked, leap};
use crate::catalog::{Leases, Provenance, Row, Stamp, Tag};
use crate::error::Result;
use crate::pg::value::{self, Text};
use crate::pg::{process, role, xact, zone};
use crate::shared::SlotRef;

/// How many node numbers a coordinator's source may have leased unseen.
const UNSEEN_NODES: usize = 8;
const DAY_MS: i64 = 86_400_000;

/// What a copy did about being one, in words that can be logged outside a transaction.
pub struct Skipped(String);

impl Skipped {
    pub fn log(&self) {
        pgrx::log!("leaf_id: {}", self.0);
    }
}

/// Makes a copy's row this server's own, by moving it beyond what its source can have issued.
///
/// Every change to `max_id` does this first. Otherwise an outside allocator would take values that the
/// source has issued, and the change would hide how old the row is.
pub(super) fn skip_if_copy(
    tag: &mut Tag,
    followed: Option<&Followed>,
    stamp: &Stamp,
    slot: Option<SlotRef>,
    now: Timestamp,
) -> Result<Option<Skipped>> {
    let provenance = stamp.judge(tag.row.stamp.as_deref());
    if matches!(provenance, Provenance::Own | Provenance::Sealed) {
        return Ok(None);
    }
    if !tag.kind().has_counter() || followed.is_some_and(|followed| followed.is_restarted_since(&tag.row)) {
        tag.row.stamp = Some(stamp.text());
        return Ok(None);
    }
    slot.inspect(SlotRef::close);
    raise_counter(followed, tag, slot, tag.row.max_id)?;
    let last = tag.reserved().max(slot.map_or(0, |slot| slot.last()));
    // Where the clock is outside the tag's span, the source can have issued nothing of late either.
    let latest = tag.zone.map_or(tag.moment(now), |zone| Moment { utc: now, local: zone.latest_local(now) });
    let bounds = tag.layout.bounds(latest).unwrap_or(Bounds::up_to(last));
    let skip = tag.skip_at(now);
    let landing = match tag.stock() {
        Some(stock) if provenance == Provenance::Rebooted => stock.ahead_of(last, skip.size(stock.remaining(last))),
        Some(_) => last,
        None => {
            let ceiling = bounds.ceiling.min(column_ceiling(tag, last));
            skip.landing(last, &Bounds { ceiling, ..bounds }, &tag.row.detours)
        }
    };
    leap::note(tag, last, now);
    raise_counter(followed, tag, slot, tag.max_id_covering(landing))?;
    let mut deed = format!("skipped {} values ahead", landing.saturating_sub(bounds.lift(last)));

    if tag.is_attached() {
        // Two clones of a shard must share no lease. But after a power cut the coordinator may be down
        // too, so the shard goes on with what it has until it can lease anew.
        if provenance == Provenance::Rebooted {
            tag.row.leases.are_suspect = true;
        } else {
            (tag.row.leases, deed) = (Leases::default(), "dropped its stock and node number".to_owned());
        }
        tag.row.leases.token = Some(process::random_number());
    } else {
        let free = super::lease::free_nodes(tag);
        let unseen: Vec<Node> = free.take(UNSEEN_NODES.min(tag.layout.nodes().unwrap_or(0) as usize / 10)).collect();
        tag.row.leases.used_nodes.extend(unseen);
    }

    let row = &mut tag.row;
    let is_recent = row.last_skip.is_some_and(|then| now.millis_since(then) < DAY_MS);
    row.recent_skips = if is_recent { row.recent_skips.saturating_add(1) } else { 1 };
    (row.stamp, row.last_skip) = (Some(stamp.text()), Some(now));
    Ok(Some(Skipped(value::printable(format!("tag \"{}\" is a copy, so it {deed}", tag.shown_name())))))
}

/// The last position that the narrowest column can hold, of those that draw from a plain tag and that
/// it has yet to outgrow.
fn column_ceiling(tag: &Tag, last: Position) -> Position {
    if tag.row.failover_gap.is_some() || !tag.layout.counts_in_values() {
        return Position::MAX;
    }
    let parameters =
        [Text(tag.name().to_owned()).into(), tag.row.sequence_oid().into(), tag.layout.max_id_through(last).into()];
    let limit = role::act_as(role::caller(), || {
        xact::select("SELECT leaf_catalog._leaf_column_limit($1, $2, $3)", &parameters)
    });
    limit.map_or(Position::MAX, |limit| tag.layout.position_of(limit))
}

/// Makes the skip automatic in a row of 0.1.0, which stored its default gap like any other.
pub(super) fn drop_old_default_gap(row: &mut Row) {
    row.failover_gap.take_if(|gap| *gap == 10_000_000);
}

impl Locked<'_> {
    pub(super) fn skip_if_copy(&mut self, stamp: &Stamp) -> Result<()> {
        let slot = self.slot();
        skip_if_copy(&mut self.tag, self.followed.as_ref(), stamp, slot, zone::now())?.inspect(Skipped::log);
        Ok(())
    }

    pub fn mark_as_copy(self) {
        self.restamp(Stamp::COPY.to_owned());
    }

    /// Brings a row of 0.1.0 up to date. One that was this server's own stays so.
    pub fn upgrade(mut self, stamp: &Stamp) {
        let row = &mut self.tag.row;
        drop_old_default_gap(row);
        row.leases.token = row.upstream.is_some().then(process::random_number);
        if row.stamp.as_deref() == Some(stamp.place()) {
            row.stamp = Some(stamp.text());
        }
        self.save(Author::Other);
    }

    pub(super) fn restamp(mut self, stamp: String) {
        self.tag.row.stamp = Some(stamp);
        self.save(Author::Other);
    }
}
