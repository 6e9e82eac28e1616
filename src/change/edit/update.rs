//! A row that is updated: by a user, by an outside allocator, or by replication.

use leaf_core::Invalid;
use leaf_core::engine::Leap;
use pgrx::spi::quote_literal;

use super::check_attachment;
use crate::catalog::{self, Provenance, Row, Stamp, Tag};
use crate::change::follow::{Followed, move_counter};
use crate::change::{Author, copy, slot_of, take_effect};
use crate::error::{OfTag, Problem, Result, public};
use crate::pg::{Oid, process, zone};

/// Checks and completes a row that is being updated.
pub fn updated(table: Oid, old: &Row, mut row: Row) -> Result<Row> {
    let fixed =
        [("biz_tag", row.biz_tag != old.biz_tag), ("upstream", row.upstream.is_some() != old.upstream.is_some())];
    let fixed = fixed.into_iter().find_map(|(column, differs)| differs.then_some(column));
    let is_replicated = process::is_replica_session();
    let has_new_template = is_replicated && row.spec.template != old.spec.template;
    // What a publisher has changed through our functions, or by altering a sequence.
    let may_differ = has_new_template || is_replicated && row.sequence.is_some();
    let differs = old.spec.difference(&row.spec).or((row.sequence != old.sequence).then_some("sequence"));
    if let Some(column) = fixed.or(differs.filter(|_| !may_differ)) {
        return Err(Invalid::new(format!("its {column} cannot be changed")).hint(old.spec.hint_for_change(column)))
            .of(&old.biz_tag);
    }
    if (&row.owner, &row.upstream) != (&old.owner, &old.upstream) {
        check_attachment(&row)?;
    }
    (row.lifetime, row.version) = (old.lifetime, row.version.max(old.version));

    let mut tag = Tag::new(row)?;
    if has_new_template && tag.kind().has_counter() {
        // The publisher has handed back, and carried its count over. Only what was drawn here can be above it.
        let max_id =
            if is_faithful(old) { tag.row.max_id } else { Tag::new(old.clone())?.max_id_under(&tag.row.spec)? };
        replicated(&Row { max_id, ..old.clone() }, &mut tag.row);
        tag.row.lifetime = catalog::new_lifetime();
    } else if is_replicated {
        replicated(old, &mut tag.row);
        let max_id = tag.row.max_id;
        move_counter(
            Followed::wait(tag.row.sequence_oid()).as_ref(),
            &mut tag,
            None,
            Author::Other,
            |Tag { row, .. }| {
                row.max_id = if row.max_id == old.max_id { max_id } else { row.max_id.max(max_id) };
            },
        )?;
    } else {
        edited(table, old, &mut tag)?;
    }
    take_effect(table, old, &mut tag.row, Author::Other);
    Ok(tag.row)
}

fn edited(table: Oid, old: &Row, tag: &mut Tag) -> Result<()> {
    let refuse = |reason: &str, hint: String| Err(Invalid::new(reason).hint(hint)).of(&old.biz_tag);
    let row = &mut tag.row;
    if row.leases != old.leases || row.detours != old.detours {
        let hint = format!("To drop its leases, run SELECT {}();", public("leaf_skip_ahead"));
        return refuse("its leases, and its record of the clock's leaps, cannot be changed", hint);
    }
    if row.max_id < old.max_id {
        let hint =
            format!("To start it afresh, run SELECT {}({});", public("leaf_restart"), quote_literal(&old.biz_tag));
        return refuse(&format!("max_id cannot be lowered from {} to {}", old.max_id, row.max_id), hint);
    }
    if row.stamp != old.stamp {
        row.stamp = Some(Stamp::COPY.to_owned());
    }
    let followed = Followed::wait(row.sequence_oid());
    if let Some(sequence) = row.sequence.as_ref().filter(|_| followed.is_some() && row.spec != old.spec) {
        let hint = format!("Run ALTER SEQUENCE {} AS bigint NO MAXVALUE; or name another MAXVALUE.", sequence.name());
        return refuse("its max_value is that of the sequence that it follows", hint);
    }
    let taken = row.max_id.abs_diff(old.max_id);
    if taken == 0 {
        return Ok(());
    }
    if old.upstream.is_some() {
        let hint = "Take ranges from the coordinator's row, or with leaf_next_range.".to_owned();
        return refuse("it is attached, so the values above its max_id may be another shard's", hint);
    }

    // An outside allocator takes the values up to the new `max_id`, so on a copy they come after the skip.
    let stamp = Stamp::here(table);
    if stamp.judge(row.stamp.as_deref()) == Provenance::Sealed {
        return Err(Problem::Sealed.of(&old.biz_tag));
    }
    let update_time = std::mem::replace(&mut row.update_time, old.update_time);
    row.max_id = old.max_id;
    row.detours.unused.clear();
    let (followed, slot) = (followed.as_ref(), slot_of(table, old));
    copy::skip_if_copy(tag, followed, &stamp, slot, zone::now())?.inspect(copy::Skipped::log);
    let take = |Tag { row, .. }: &mut Tag| row.max_id = row.max_id.saturating_add_unsigned(taken);
    move_counter(followed, tag, slot, Author::Other, take)?;
    tag.row.update_time = update_time;
    Ok(())
}

/// Whether no one has drawn from a subscriber's row.
fn is_faithful(row: &Row) -> bool {
    matches!(row.stamp.as_deref(), Some(Stamp::REPLICA | Stamp::SEALED))
}

/// A replicated row is another server's, whatever its stamp says: a publication may leave that out.
fn replicated(old: &Row, row: &mut Row) {
    let is_faithful = is_faithful(old);
    let is_sealed = row.stamp.as_deref() == Some(Stamp::SEALED);
    // The publisher hands back at each clean stop, and may draw on unseen. Only after a seal, or a return
    // from a wrong clock, is a lower `max_id` the whole truth, and only if no one has drawn here.
    let is_within = |leap: &Leap| (row.max_id..old.max_id).contains(&leap.over.through.cast_signed());
    let has_returned =
        row.detours.used_ahead.len() > old.detours.used_ahead.len() || old.detours.unused.iter().any(is_within);
    let may_lower = is_faithful && (is_sealed || has_returned);
    if !may_lower {
        row.max_id = row.max_id.max(old.max_id);
    }
    if !is_faithful {
        row.detours.unused.clear();
        row.detours.absorb(&old.detours);
    }
    let stamp = match (is_faithful, is_sealed) {
        (true, true) => Stamp::SEALED,
        (true, false) => Stamp::REPLICA,
        (false, _) => Stamp::COPY,
    };
    row.stamp = Some(stamp.to_owned());
}
