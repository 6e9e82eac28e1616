//! Every change to a tag: by the allocator, by a function, or by plain SQL.
//!
//! A change that forgot to raise the version, to close the slot or to outdate handles would repeat
//! IDs. So none of them decides that for itself. Each alters a locked row, and [`take_effect`] works
//! out the rest from what differs.
//!
//! Our own writes fire no trigger: no user's code runs with rights that the user lacks, and `max_id`
//! can be handed back, which plain SQL may not do.

pub mod edit;

mod copy;
mod follow;
mod hand_back;
mod leap;
mod lease;
mod manage;
mod reserve;
mod seal;

pub use self::follow::{Followed, catch_up_with_nextval, prepare_for_nextval};
pub use self::hand_back::{cover_drawn, hand_back_all};
pub use self::lease::Lease;
pub use self::manage::insert;
pub use self::reserve::{Outcome, Reservation, Reserved, Reserver};
use crate::catalog::{self, ALL_TAGS, Row, Tag, Tags, grants};
use crate::error::{Problem, Result};
use crate::pg::table::{Busy, Patience};
use crate::pg::tuple::Tuple;
use crate::pg::{Oid, process, xact, zone};
use crate::shared::{SlotKey, SlotRef, topic_of};
use crate::{counters, transaction};

/// Who has changed a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    /// The tag's slot, which knows what it reserves and hands back.
    Slot,
    Other,
}

/// Brings the version, the slot and the handles in line with a change from `before` to `row`.
///
/// The row is locked. So once its slot is closed, every caller goes to the worker, which cannot have
/// the row until the change has committed or rolled back.
fn take_effect(table: Oid, before: &Row, row: &mut Row, author: Author) {
    let has_moved = row.max_id != before.max_id;
    let is_new_lifetime = (row.lifetime, row.slot_id()) != (before.lifetime, before.slot_id());
    // A new version keeps the slot from resuming, which a lower node number would put out of order.
    let has_new_leases = before.leases.are_suspect && !row.leases.are_suspect;
    if has_moved || is_new_lifetime || has_new_leases || author == Author::Slot {
        row.version = row.version.max(before.version.saturating_add(1));
        if row.update_time == before.update_time {
            row.update_time = Some(zone::now());
        }
    }
    row.owner_name = Some(row.owner.name());

    let voids_segments = author == Author::Other
        && (has_moved || has_new_leases || row.stamp != before.stamp || row.spec != before.spec);
    if is_new_lifetime {
        slot_of(table, before).into_iter().for_each(transaction::retire);
    } else if voids_segments {
        slot_of(table, before).inspect(SlotRef::close);
    }

    // What a handle keeps. With a cache, its own or its sequence's, that includes values,
    // which closing the slot does not reach.
    let is_kept_alike = row.spec == before.spec
        && (&row.owner, &row.upstream, row.cache) == (&before.owner, &before.upstream, before.cache)
        && (&row.leases.leased_nodes, row.leases.node) == (&before.leases.leased_nodes, before.leases.node);
    if is_new_lifetime || !is_kept_alike || voids_segments && (row.cache > 1 || row.sequence.is_some()) {
        [before, row].into_iter().for_each(outdate_handles);
    }
}

/// A caller may know a tag by its name, or by the sequence that it follows.
fn outdate_handles(row: &Row) {
    transaction::outdate(topic_of(&row.biz_tag));
    row.sequence_oid().map(topic_of).into_iter().for_each(transaction::outdate);
}

/// The same for the removal of a row, or of all rows.
fn take_removal_into_effect(table: Oid, row: Option<&Row>) {
    let slots = match row {
        Some(row) => Vec::from_iter(slot_of(table, row)),
        None => SlotRef::all(|key| key == SlotKey::here(table, key.id)),
    };
    slots.into_iter().for_each(transaction::retire);
    row.map_or_else(|| transaction::outdate_handles(table, ALL_TAGS), outdate_handles);
}

/// Removes the grants and counters of a tag that is gone, or of all tags.
fn remove_belongings(row: Option<&Row>) -> Result<()> {
    let name = row.map(|row| row.biz_tag.as_str());
    grants::remove_for(name)?;
    if row.is_none_or(|row| !row.spec.kind.has_counter()) { counters::remove_for(name) } else { Ok(()) }
}

fn slot_of(table: Oid, row: &Row) -> Option<SlotRef> {
    SlotRef::find(SlotKey::here(table, row.slot_id()))
}

/// A tag whose row this transaction has locked.
pub struct Locked<'t> {
    tag: Tag,
    before: Row,
    followed: Option<Followed>,
    tags: &'t Tags,
    tuple: Tuple<'t>,
}

impl<'t> Locked<'t> {
    /// Locks the row of a slot or a lifetime, and the sequence that it follows, unless the row is gone.
    pub fn new(tags: &'t Tags, slot_id: i64, patience: Patience) -> Result<std::result::Result<Option<Self>, Busy>> {
        // The sequence comes first, as it does for a transaction that alters it and then draws.
        let Ok(followed) = Followed::open(catalog::sequence_of_slot(slot_id), patience) else { return Ok(Err(Busy)) };
        Ok(match catalog::with_key(slot_id, |key| tags.table().lock(key, patience)) {
            Ok(Some(tuple)) => {
                let before = Row::read(&tuple)?;
                let followed = followed.or_else(|| Followed::open(before.sequence_oid(), patience).ok().flatten());
                Ok(Some(Self { tag: Tag::new(before.clone())?, before, followed, tags, tuple }))
            }
            Ok(None) => Ok(None),
            Err(Busy) => Err(Busy),
        })
    }

    /// Waits for the lock of a tag's row, unless it is gone.
    pub fn wait(tags: &'t Tags, slot_id: i64) -> Result<Option<Self>> {
        Ok(Self::new(tags, slot_id, Patience::Wait)?.ok().flatten())
    }

    /// Locks the row of a tag that the caller may manage, unless there is no such tag.
    pub fn to_manage(tags: &'t Tags, name: &str) -> Result<Option<Self>> {
        // The right is checked before the lock is taken, or anyone could hold up the tag's worker.
        while let Some(tag) = tags.find(name)? {
            if !tag.row.caller_may_manage() {
                return Err(tag.error(Problem::MayNotManage));
            }
            if let Some(locked) = Self::wait(tags, tag.row.slot_id())? {
                return Ok(Some(locked));
            }
        }
        Ok(None)
    }

    /// Locks and changes every tag in turn.
    pub fn each(tags: &Tags, mut change: impl FnMut(Locked) -> Result<()>) -> Result<()> {
        for lifetime in tags.lifetimes() {
            process::check_interrupts();
            xact::with_scratch_memory(|| Locked::wait(tags, lifetime)?.map_or(Ok(()), &mut change))?;
        }
        Ok(())
    }

    fn slot(&self) -> Option<SlotRef> {
        slot_of(self.tags.oid(), &self.before)
    }

    fn save(mut self, author: Author) -> Tag {
        take_effect(self.tags.oid(), &self.before, &mut self.tag.row, author);
        self.tags.table().update(&self.tuple, &self.tag.row.fields(Some(&self.before)));
        self.tag
    }

    fn delete(self) -> Tag {
        self.tags.table().delete(&self.tuple);
        take_removal_into_effect(self.tags.oid(), Some(&self.before));
        self.tag
    }
}
