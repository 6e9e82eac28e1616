//! A plain tag that follows a sequence.
//!
//! The sequence's page is then the durable counter, and anyone may move it. The row keeps a copy of it
//! for logical replication, beside the stamp and the rate. So each change to such a tag starts from the
//! page, and ends on it, under the page's lock. Plain `nextval` takes that lock too.

use leaf_core::engine::Steps;
use leaf_core::kinds::{Layout, Spec};

use super::{Author, Locked};
use crate::catalog::{self, NAMELESS, Provenance, Row, Stamp, Tag, Tags};
use crate::error::{OfTag, Problem, Result};
use crate::pg::role::Role;
use crate::pg::sequence::{Options, Page, Sequence};
use crate::pg::sequence_name::SequenceName;
use crate::pg::table::{Busy, Patience};
use crate::pg::{Oid, lock, process, zone};
use crate::shared::{Following, SlotRef};

/// An open sequence that a tag can follow.
pub struct Followed(pub Sequence);

impl Followed {
    /// A sequence that is reset by a crash, or that does not only rise, is left to `nextval`.
    pub fn new(sequence: Sequence) -> Option<Self> {
        let Options { increment, min, cycles, .. } = sequence.options;
        (sequence.is_permanent() && increment > 0 && min > i64::MIN && !cycles).then_some(Self(sequence))
    }

    pub fn open(sequence: Option<Oid>, patience: Patience) -> std::result::Result<Option<Self>, Busy> {
        Ok(sequence.map(|oid| Sequence::open(oid, patience)).transpose()?.flatten().and_then(Self::new))
    }

    pub fn wait(sequence: Option<Oid>) -> Option<Self> {
        Self::open(sequence, Patience::Wait).ok().flatten()
    }

    /// Gives `tag` the layout and the `max_id` that `page` stands for, keeping the slot's `start` if it has one.
    fn read(&self, page: &Page, tag: &mut Tag, start: Option<i64>) -> Result<()> {
        let Options { increment, min, max, .. } = self.0.options;
        let spec = Spec::of_sequence(page.last_value(), increment, min, max);
        tag.row.spec = Spec { start: start.unwrap_or(spec.start), ..spec };
        tag.row.max_id = page.last_value() - i64::from(!page.is_called());
        tag.row.sequence_file = Some(self.0.file().into());
        tag.layout = Layout::new(&tag.row.spec).of(&tag.row.biz_tag)?;
        Ok(())
    }

    /// Brings `tag` and `slot` up to date with the page, and passes that to `look`.
    pub fn observe<T>(
        &self,
        tag: &mut Tag,
        slot: Option<SlotRef>,
        look: impl FnOnce(&Page, Option<i64>) -> T,
    ) -> Result<T> {
        let page = self.0.page();
        let start = slot.and_then(|slot| slot.check_page(page.version()));
        self.read(&page, tag, start)?;
        Ok(look(&page, start))
    }

    /// The same, but then does `change`, which must not wait or log, and moves the page to the new `max_id`.
    fn change<T>(
        &self,
        tag: &mut Tag,
        slot: Option<SlotRef>,
        author: Author,
        change: impl FnOnce(&mut Tag) -> T,
    ) -> Result<T> {
        let mut page = self.0.page();
        let start = slot.and_then(|slot| slot.check_page(page.version()));
        self.read(&page, tag, start)?;
        let (before, result) = (tag.reserved(), change(tag));
        let position = tag.reserved().min(tag.layout.position_of(self.0.options.max));
        if position != before {
            page.write(tag.layout.max_id_through(position.max(1)), position > 0);
        } else if !page.is_called() && !page.is_uncalled_since_written() {
            page.write(page.last_value(), false);
        }
        tag.row.max_id = page.last_value() - i64::from(!page.is_called());
        // Until we have written, `nextval` can move the page and leave its version as it is.
        let is_ours = position != before || start.is_some() || position == tag.layout.position_of(self.0.options.max);
        if let Some(mut state) = slot.filter(|_| author == Author::Slot && is_ours).and_then(|slot| slot.lock()) {
            let following = Following { left: Some((page.version(), tag.row.spec.start)), ..state.following.get() };
            state.following.set(following);
        }
        Ok(result)
    }

    /// Whether the sequence has been restarted on this copy since `row` was written, and not drawn from since.
    /// Setting it to go on above a table's rows is no restart, nor is moving it forward.
    pub(super) fn is_restarted_since(&self, row: &Row) -> bool {
        let page = self.0.page();
        let (is_rewritten, is_back) =
            (row.sequence_file != Some(self.0.file().into()), page.last_value() <= row.max_id);
        // Setting one that was never drawn from changes no value. Restoring a dump does that too.
        let is_loaded = matches!(row.stamp.as_deref(), Some(Stamp::COPY | Stamp::REPLICA));
        let is_set = is_back || !is_loaded && !page.is_uncalled_since_written();
        let is_restart =
            if page.last_value() <= self.0.options.start { is_rewritten || is_set } else { is_rewritten && is_back };
        is_restart && !page.is_called() && !page.is_replayed()
    }

    /// The row that the sequence gets on first use.
    pub fn draft(&self) -> Result<Tag> {
        let name = format!("{NAMELESS}{:016x}", process::random_number());
        let sequence = Some(SequenceName::Known(self.0.oid()));
        let mut tag =
            Tag::new(Row { sequence, owner: Role::database_owner(), ..Row::new(name, Spec::of_sequence(1, 1, 1, 1)) })?;
        self.observe(&mut tag, None, |_, _| ())?;
        tag.row.step = Steps::default_min(tag.bounds()?.room(tag.reserved())) as i32;
        Ok(tag)
    }

    /// Gives the sequence a row, unless it has one.
    pub fn ensure_row(&self, tags: &Tags, patience: Patience) -> Result<std::result::Result<(), Busy>> {
        let slot_id = self.0.oid().to_u32().into();
        while tags.find_by_slot(slot_id)?.is_none() {
            let mut row = self.draft()?.row;
            let stamp = if tags.are_sealed() { Stamp::SEALED.to_owned() } else { Stamp::here(tags.oid()).text() };
            (row.lifetime, row.stamp, row.update_time) = (catalog::new_lifetime(), Some(stamp), Some(zone::now()));
            row.owner_name = Some(row.owner.name());
            match catalog::with_key(slot_id, |key| tags.table().insert_if_absent(key, &row.fields(None))) {
                Err(_) if patience == Patience::NoWait => return Ok(Err(Busy)),
                Err(writer) => lock::wait_for_transaction(writer),
                Ok(_) => {}
            }
        }
        Ok(Ok(()))
    }
}

/// Does `change` to a tag's `max_id`, and to its sequence if it follows one.
pub(super) fn move_counter<T>(
    followed: Option<&Followed>,
    tag: &mut Tag,
    slot: Option<SlotRef>,
    author: Author,
    change: impl FnOnce(&mut Tag) -> T,
) -> Result<T> {
    match followed {
        Some(followed) => followed.change(tag, slot, author, change),
        None => Ok(change(tag)),
    }
}

/// Raises a tag's `max_id` and its sequence to `max_id`, unless they are there already.
pub(super) fn raise_counter(
    followed: Option<&Followed>,
    tag: &mut Tag,
    slot: Option<SlotRef>,
    max_id: i64,
) -> Result<()> {
    move_counter(followed, tag, slot, Author::Other, |tag| tag.row.max_id = tag.row.max_id.max(max_id))
}

/// Readies a sequence that `nextval` is about to draw from in our place: gives it a row, and makes the
/// skip that is due.
pub fn prepare_for_nextval(followed: &Followed) -> Result<()> {
    let (tags, slot_id) = (Tags::write()?, followed.0.oid().to_u32().into());
    followed.ensure_row(&tags, Patience::Wait)?.ok();
    let stamp = Stamp::here(tags.oid());
    match tags.find_by_slot(slot_id)?.map(|tag| (stamp.judge(tag.row.stamp.as_deref()), tag)) {
        Some((Provenance::Sealed, tag)) => Err(tag.error(Problem::Sealed)),
        Some((Provenance::Copy | Provenance::Rebooted, _)) => {
            Locked::wait(&tags, slot_id)?.map_or(Ok(()), |mut locked| {
                locked.skip_if_copy(&stamp)?;
                locked.save(Author::Other);
                Ok(())
            })
        }
        Some((Provenance::Own, _)) | None => Ok(()),
    }
}

/// Brings the row of a sequence up to what `nextval` has drawn in our place. A subscriber goes on from the
/// row, and so does a named tag once the sequence is dropped.
pub fn catch_up_with_nextval(sequence: Oid) -> Result<()> {
    // The transaction may have dropped the extension.
    let Ok(tags) = Tags::write() else { return Ok(()) };
    if let Some(mut locked) = Locked::wait(&tags, sequence.to_u32().into())? {
        raise_counter(locked.followed.as_ref(), &mut locked.tag, None, i64::MIN)?;
        locked.save(Author::Other);
    }
    Ok(())
}

impl Locked<'_> {
    /// Makes a plain tag follow a sequence, which goes on above both of them and `past`.
    pub fn follow(mut self, followed: Followed, past: i64) -> Result<()> {
        let slot = self.slot();
        self.skip_if_copy(&Stamp::here(self.tags.oid()))?;
        let sequence = Some(SequenceName::Known(followed.0.oid()));
        if self.tag.row.sequence == sequence {
            self.followed = Some(followed);
            return self.advance(past);
        }
        slot.map(|slot| self.lower_to_drawn(slot)).transpose()?;
        let issued = if self.tag.has_issued() { self.tag.row.max_id } else { i64::MIN };
        self.tag.row.sequence = sequence;
        raise_counter(Some(&followed), &mut self.tag, None, past.max(issued))?;
        Tag::new(self.tag.row.clone())?;
        self.save(Author::Other);
        Ok(())
    }

    /// Removes the row of a sequence that is gone.
    pub fn discard(self) {
        self.delete();
    }

    /// Hands back to the sequence what is unused, and removes the row unless it has a name.
    pub fn let_go(mut self) -> Result<()> {
        self.skip_if_copy(&Stamp::here(self.tags.oid()))?;
        self.slot().map(|slot| self.lower_to_drawn(slot)).transpose()?;
        if self.tag.row.is_nameless() {
            self.delete()
        } else {
            self.save(Author::Other)
        };
        Ok(())
    }
}
