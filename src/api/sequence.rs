//! Drawing from sequences, and tying tags to them.

use leaf_core::engine::Miss;
use pgrx::iter::TableIterator;
use pgrx::{name, pg_extern};

use super::draw::{draw_id, try_next_id};
use super::{Sql, TagCall};
use crate::allocator::{NamedHandle, require_writable};
use crate::catalog::Tags;
use crate::change::{Followed, Locked};
use crate::error::{Error, OfTag, Problem, Result};
use crate::pg::call::sql_function;
use crate::pg::sequence::Sequence;
use crate::pg::table::Patience;
use crate::pg::value::{self, Text};
use crate::pg::{Datum, Oid, names, xact};

sql_function!(nextval, fast = |call| try_next_id(recalled(call)));

#[inline(always)]
fn recalled(call: &TagCall) -> Option<&'static NamedHandle> {
    call.recall(|named| Some(named.is_of_sequence(call.arg(0)?)))
}

fn nextval(call: &TagCall, miss: Miss) -> Result<Option<Datum>> {
    let look_up = || NamedHandle::of_sequence(call.arg(0).unwrap_or_default()).inspect(|named| call.remember(named));
    draw_id(recalled(call).map_or_else(look_up, Ok)?, miss, "leaf_nextval")
}

/// This connection's last value of a sequence, drawn by its name or else by that of its tag.
pub fn last_of(sequence: Oid) -> Result<i64> {
    let handle = NamedHandle::of_sequence(sequence)?.to_read()?;
    if let Some(id) = handle.last_id {
        return Ok(id);
    }
    let tag = Tags::read()?.find_by_slot(sequence.to_u32().into())?;
    let by_tag = tag.and_then(|tag| NamedHandle::known(&value::encode(tag.name().as_bytes())));
    by_tag
        .map(NamedHandle::to_read)
        .transpose()?
        .and_then(|handle| handle.last_id)
        .ok_or(Problem::NothingDrawn)
        .of(handle.tag.name())
}

#[pg_extern]
fn last_id_of_sequence(sequence: Oid) -> Sql<i64> {
    Ok(last_of(sequence)?)
}

/// Opens a sequence that the caller may `setval`. `None` if we cannot follow it.
fn to_set(oid: Oid) -> Result<Option<Followed>> {
    require_writable(&names::of_relation(oid).unwrap_or_default())?;
    let sequence = Sequence::wait(oid).ok_or_else(|| Error::no_sequence(oid))?;
    if sequence.caller_may_set() { Ok(Followed::new(sequence)) } else { Err(Error::sequence_denied(oid, "UPDATE")) }
}

/// Moves a sequence beyond `past`, and has `tag` follow it, or else a tag of its own. Returns false if
/// it cannot be followed.
#[pg_extern]
fn follow(sequence: Option<Oid>, past: Option<i64>, tag: Option<Text>) -> Sql<bool> {
    let Some(followed) = to_set(sequence.unwrap_or_default())? else { return Ok(false) };
    let (tags, slot_id) = (Tags::write()?, followed.0.oid().to_u32().into());
    let follower = tags.find_by_slot(slot_id)?;
    let locked = match tag {
        Some(Text(name)) if follower.as_ref().is_none_or(|follower| follower.name() != name) => {
            if let Some(follower) = follower.filter(|follower| !follower.row.is_nameless()) {
                let hint = "Adopt the column into that tag, or with no tag.";
                return Err(follower
                    .error(Problem::Unsuited { fact: "already follows the column's sequence", hint })
                    .into());
            }
            let locked = Locked::to_manage(&tags, &name)?.ok_or_else(|| tags.unknown(&name))?;
            Locked::wait(&tags, slot_id)?.map(Locked::let_go).transpose()?;
            Some(locked)
        }
        _ => {
            followed.ensure_row(&tags, Patience::Wait)?.ok();
            Locked::wait(&tags, slot_id)?
        }
    };
    locked.map(|locked| locked.follow(followed, past.unwrap_or(i64::MIN))).transpose()?;
    xact::next_command();
    Ok(true)
}

/// Hands back to a sequence what is unused. Returns the name of the tag that still follows it.
#[pg_extern]
fn let_go(sequence: Oid) -> Sql<Option<Text>> {
    to_set(sequence)?;
    let (tags, slot_id) = (Tags::write()?, sequence.to_u32().into());
    Locked::wait(&tags, slot_id)?.map(Locked::let_go).transpose()?;
    xact::next_command();
    Ok(tags.find_by_slot(slot_id)?.map(|tag| Text(tag.row.biz_tag)))
}

/// What `leaf_adopt` needs to know of a tag, if there is one. Its layout is no secret.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn link(
    tag: Text,
) -> Sql<
    TableIterator<
        'static,
        (
            name!(sequence, Option<Oid>),
            name!(is_linked, bool),
            name!(is_plain, bool),
            name!(start, i64),
            name!(increment, i64),
            name!(max_value, Option<i64>),
        ),
    >,
> {
    Ok(TableIterator::new(Tags::read()?.find(&tag.0)?.map(|tag| {
        let sequence = tag.row.sequence_oid().filter(|&oid| names::of_relation(oid).is_some());
        let (is_plain, spec) = (tag.layout.counts_in_values() && !tag.is_attached(), &tag.row.spec);
        (sequence, tag.row.sequence.is_some(), is_plain, spec.start, spec.increment, spec.max_value)
    })))
}

/// Removes the tag that was made for a sequence, once that is gone.
#[pg_extern]
fn forget(sequence: Oid) -> Sql<()> {
    let slot_id = sequence.to_u32().into();
    let is_orphan = names::of_relation(sequence).is_none()
        && Tags::read()?.find_by_slot(slot_id)?.is_some_and(|tag| tag.row.is_nameless());
    if is_orphan && !xact::is_read_only() {
        Locked::wait(&Tags::write()?, slot_id)?.into_iter().for_each(Locked::discard);
    }
    Ok(())
}
