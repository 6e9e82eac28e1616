//! A row that is inserted: a new tag's, or one that a dump or a subscription brings.

use leaf_core::Invalid;
use leaf_core::kinds::Spec;
use pgrx::spi::quote_literal;

use super::{check_attachment, supply_key};
use crate::catalog::{self, Provenance, Row, Stamp, Tag, Tags};
use crate::change::follow::{Followed, raise_counter};
use crate::change::{Locked, copy};
use crate::error::{Error, Problem, Result, public};
use crate::pg::{process, zone};

/// Completes a row that is being inserted.
pub fn inserted(mut row: Row) -> Result<Row> {
    check_attachment(&row)?;
    supply_key(&mut row.spec);
    let tags = Tags::write()?;
    let (stamp, is_replicated) = (Stamp::here(tags.oid()), process::is_subscriber());
    if row.stamp.as_deref().is_some_and(Stamp::is_place_alone) {
        copy::drop_old_default_gap(&mut row);
    }
    // A row that comes with a stamp has been stored before, even if that was in this very table.
    let has_past = row.stamp.is_some() || is_replicated;
    row.stamp = Some(match stamp.judge(row.stamp.as_deref()) {
        Provenance::Sealed => Stamp::SEALED.to_owned(),
        _ if is_replicated => Stamp::REPLICA.to_owned(),
        _ if has_past => Stamp::COPY.to_owned(),
        _ if tags.are_sealed() => Stamp::SEALED.to_owned(),
        _ => stamp.text(),
    });
    (row.lifetime, row.owner_name) = (catalog::new_lifetime(), Some(row.owner.name()));
    row.update_time = row.update_time.or(Some(zone::now()));
    row.leases.token = row.upstream.is_some().then(process::random_number);

    let mut tag = Tag::new(row)?;
    if has_past && let Some(twin) = Locked::to_manage(&tags, tag.name())? {
        take_over(&mut tag, twin.delete())?;
    }
    if let Some(followed) = Followed::wait(tag.row.sequence_oid()) {
        if !followed.0.caller_may_set() {
            return Err(Error::sequence_denied(followed.0.oid(), "UPDATE"));
        }
        let twin = tags.find_by_slot(tag.row.slot_id())?.filter(|twin| twin.row.is_nameless());
        if let Some(twin) = twin.map(|twin| Locked::wait(&tags, twin.row.slot_id())).transpose()?.flatten() {
            take_over(&mut tag, twin.delete())?;
        }
        // A subscription, or a dump of some tables, brings the row and leaves the sequence untouched.
        let max_id = tag.row.max_id;
        raise_counter(Some(&followed), &mut tag, None, max_id)?;
    }
    Ok(tag.row)
}

/// A database that a dump or a subscription fills often has the same tags already, from running the
/// same migrations. The row that comes takes over, and the grants stay.
fn take_over(tag: &mut Tag, twin: Tag) -> Result<()> {
    let conflict = twin.row.spec.conflict(&tag.row.spec).and(tag.row.spec.conflict(&twin.row.spec));
    let conflict = conflict.filter(|_| tag.row.sequence.is_none() || twin.row.sequence.is_none());
    // A shard that counted for itself would run into other shards' blocks.
    if let Some(column) = conflict.or((twin.is_attached() && !tag.is_attached()).then_some("upstream")) {
        return Err(twin.error(Problem::Exists { conflict: Some(column) }));
    }
    let has_issued = tag.has_issued();
    // A dump from before a change of template does not undo it.
    let is_past_of = |one: &Spec, other: &Spec| one.template.iter().any(|text| other.past_templates.contains(text));
    if is_past_of(&tag.row.spec, &twin.row.spec) && !is_past_of(&twin.row.spec, &tag.row.spec) {
        let spec = Spec { key: tag.row.spec.key.clone(), ..twin.row.spec.clone() };
        *tag = Tag::new(Row { max_id: tag.max_id_under(&spec)?, spec, ..tag.row.clone() })?;
    }
    tag.row.max_id = tag.row.max_id.max(twin.max_id_under(&tag.row.spec)?);
    let (leases, theirs) = (&mut tag.row.leases, &twin.row.leases);
    let unknown = theirs.leased_nodes.iter().filter(|node| !leases.leased_nodes.contains(node));
    leases.leased_nodes.extend(unknown.copied().collect::<Vec<_>>());
    if !twin.has_issued() {
        return Ok(());
    }
    if twin.row.spec.key != tag.row.spec.key {
        if has_issued {
            let restart = format!("SELECT {}({});", public("leaf_restart"), quote_literal(tag.name()));
            return Err(tag.error(
                Invalid::new("it has issued values here under one key, and at its source under another")
                    .hint(format!("If those from here can be thrown away, delete them and run {restart}")),
            ));
        }
        tag.row.spec.key.clone_from(&twin.row.spec.key);
    }
    tag.row.detours.unused.clear();
    tag.row.detours.absorb(&twin.row.detours);
    if tag.row.stamp.as_deref() == Some(Stamp::REPLICA) {
        tag.row.stamp = Some(Stamp::COPY.to_owned());
    }
    Ok(())
}
