//! The triggers that make plain SQL on the tables safe, and make it take effect at once.
//!
//! A BEFORE trigger runs with the row already locked. By closing the slot there, it sends every
//! caller to the worker, which cannot have the row until the change has committed or rolled back.

use leaf_core::Invalid;
use leaf_core::kinds::Spec;

use crate::catalog::{self, Row, Tag, Tags, grants};
use crate::error::{OfTag, Problem, Result};
use crate::pg::call::{Call, Fired, sql_function};
use crate::pg::{Datum, Oid, process, role, zone};
use crate::session;
use crate::shared::{SlotKey, SlotRef};

sql_function!(_leaf_guard = guard);
sql_function!(_leaf_grants_changed = grants_changed);

fn fired(call: &Call) -> Result<Fired<'_>> {
    Ok(call.fired().ok_or_else(|| Invalid::new("this function can only be called as a trigger"))?)
}

fn guard(call: &Call) -> Result<Option<Datum>> {
    let Fired { table, old, new } = fired(call)?;
    if table != catalog::table_oid()? {
        return Err(Invalid::new("this trigger belongs on id_segment only").into());
    }
    let old_row = old.as_ref().map(Row::read).transpose()?;
    let Some(new) = new else {
        removed(table, old_row.as_ref())?;
        return Ok(Some(old.map_or(Datum::null(), |old| old.for_trigger())));
    };
    let mut row = Row::read(&new)?;
    match &old_row {
        Some(old) => updated(table, old, &mut row)?,
        None => inserted(table, &mut row)?,
    }
    Ok(Some(new.with(&Tag::new(row)?.row.fields()).for_trigger()))
}

fn grants_changed(call: &Call) -> Result<Option<Datum>> {
    fired(call)?;
    session::catalog_changed(catalog::table_oid()?);
    Ok(Some(Datum::null()))
}

pub fn supply_key(spec: &mut Spec) {
    if spec.needs_key() && spec.key.is_none() {
        spec.key = Some(process::random_bytes::<{ leaf_core::kinds::KEY_LEN }>().to_vec());
    }
}

/// Leases are taken as the tag's owner, so no one may attach a tag in another's name.
fn check_attachment(row: &Row) -> Result<()> {
    let is_owner = || row.owner.oid().is_some() && row.owner.includes_caller();
    if row.upstream.is_none() || is_owner() || role::caller_is_superuser() || process::is_subscriber() {
        return Ok(());
    }
    let hint = "Run this as that role, or as a superuser.".to_owned();
    Err(Problem::Denied { fact: "Only a member of an attached tag's owner can say where it leases from.", hint })
        .of(&row.biz_tag)
}

fn inserted(table: Oid, row: &mut Row) -> Result<()> {
    check_attachment(row)?;
    supply_key(&mut row.spec);
    row.lifetime = catalog::new_lifetime();
    row.update_time = row.update_time.or(Some(zone::now()));
    let here = catalog::stamp(table);
    // A row that comes with a stamp has been stored before, even if that was in this very table.
    row.stamp = Some(match row.stamp.take() {
        None => here,
        Some(stamp) if stamp == here => catalog::COPY_STAMP.to_owned(),
        Some(foreign) => foreign,
    });
    if process::is_subscriber() {
        replace_twin(table, row)?;
    }
    Ok(())
}

/// A subscriber often has the publisher's tags already, from running the same migrations. The
/// publisher's row takes over, where a plain INSERT would stop replication with a conflict.
fn replace_twin(table: Oid, row: &mut Row) -> Result<()> {
    let tags = Tags::write()?;
    let twin = tags.find(&row.biz_tag)?.filter(|twin| twin.row.spec.conflict(&row.spec).is_none());
    let Some(twin) = twin.map(|twin| tags.await_lock(twin.row.lifetime)).transpose()?.flatten() else {
        return Ok(());
    };
    let twin = twin.delete().row;
    row.max_id = row.max_id.max(twin.max_id);
    removed(table, Some(&twin))
}

fn updated(table: Oid, old: &Row, row: &mut Row) -> Result<()> {
    let refuse = |reason: String, hint: String| Err(Invalid::new(reason).hint(hint)).of(&old.biz_tag);
    let is_replicated = process::is_replica_session();

    let fixed =
        [("biz_tag", row.biz_tag != old.biz_tag), ("upstream", row.upstream.is_some() != old.upstream.is_some())];
    if let Some(column) =
        fixed.into_iter().find_map(|(column, differs)| differs.then_some(column)).or(old.spec.difference(&row.spec))
    {
        return refuse(format!("its {column} cannot be changed"), "Make a new tag instead.".to_owned());
    }
    if row.leases != old.leases && !is_replicated {
        return refuse(
            "its leases cannot be changed".to_owned(),
            "To drop them, run SELECT leaf_skip_ahead();".to_owned(),
        );
    }
    if row.max_id < old.max_id && !is_replicated {
        let hint = format!("To start it afresh, run SELECT leaf_restart({});", crate::error::literal(&old.biz_tag));
        return refuse(format!("max_id cannot be lowered from {} to {}", old.max_id, row.max_id), hint);
    }
    if row.max_id > old.max_id && old.upstream.is_some() && !is_replicated {
        let hint = "Take ranges from the coordinator's row, or with leaf_next_range.".to_owned();
        return refuse("it is attached, so the values above its max_id may be another shard's".to_owned(), hint);
    }
    let is_reassigned = (&row.owner, &row.upstream) != (&old.owner, &old.upstream);
    if is_reassigned {
        check_attachment(row)?;
    }

    row.lifetime = old.lifetime;
    row.max_id = row.max_id.max(old.max_id);
    row.version = row.version.max(old.version);
    if row.stamp != old.stamp && row.stamp.as_ref().is_none_or(|stamp| *stamp == catalog::stamp(table)) {
        row.stamp = Some(catalog::COPY_STAMP.to_owned());
    }
    if row.max_id != old.max_id {
        row.version = row.version.max(old.version.saturating_add(1));
        if row.update_time == old.update_time {
            row.update_time = Some(zone::now());
        }
    }

    let is_narrowed = row.spec.max_value != old.spec.max_value;
    if is_narrowed || row.max_id != old.max_id || row.stamp != old.stamp {
        SlotRef::find(SlotKey::here(table, old.lifetime)).inspect(SlotRef::close);
    }
    if is_narrowed || is_reassigned {
        session::catalog_changed(table);
    }
    Ok(())
}

/// Follows up the removal of a row, or of all rows.
pub fn removed(table: Oid, row: Option<&Row>) -> Result<()> {
    match row {
        Some(row) => SlotRef::find(SlotKey::here(table, row.lifetime)).into_iter().for_each(session::retire),
        None => SlotRef::all(|key| key == SlotKey::here(table, key.lifetime)).into_iter().for_each(session::retire),
    }
    session::catalog_changed(table);
    // A subscriber gets the publisher's deletion of the grants.
    if process::is_subscriber() { Ok(()) } else { grants::remove_for(row.map(|row| row.biz_tag.as_str())) }
}
