//! What a tag's owner does: making, advancing, restarting and dropping it.

use leaf_core::Invalid;
use leaf_core::engine::{Detours, Rate};
use pgrx::IntoDatum;

use super::follow::raise_counter;
use super::{Author, Locked, outdate_handles, remove_belongings, slot_of};
use crate::catalog::{self, Provenance, Row, Stamp, Tag, Tags};
use crate::error::{OfTag, Problem, Result, public};
use crate::pg::value::{LongText, Text};
use crate::pg::{sequence, xact, zone};
use crate::shared::{Database, SlotKey, SlotRef};
use crate::{counters, transaction};

/// Inserts a row by SQL and with the caller's privileges, unless its name is taken.
pub fn insert(tags: &Tags, row: &Row, description: Option<LongText>) -> Result<bool> {
    let mut fields = row.fields(None);
    fields.retain(|(_, value)| value.is_some());
    fields.push(("description", description.into_datum()));
    let columns: Vec<&str> = fields.iter().map(|&(column, _)| column).collect();
    let places: Vec<String> = (1..=fields.len()).map(|number| format!("${number}")).collect();
    let sql = format!("INSERT INTO leaf_catalog.id_segment ({}) VALUES ({})", columns.join(", "), places.join(", "));
    let parameters = tags.table().parameters(&fields);

    // Naming the index would take the SELECT privilege. If the conflict was on some other one, the
    // plain statement raises the error that says which.
    Ok(xact::execute(&format!("{sql} ON CONFLICT DO NOTHING"), &parameters) > 0
        || tags.row(&row.biz_tag)?.is_none() && xact::execute(&sql, &parameters) > 0)
}

impl Locked<'_> {
    /// Makes every later value exceed `past`.
    pub fn advance(mut self, past: i64) -> Result<()> {
        self.skip_if_copy(&Stamp::here(self.tags.oid()))?;
        let (slot, followed, tag) = (self.slot(), self.followed.as_ref(), &mut self.tag);
        raise_counter(followed, tag, slot, i64::MIN)?;
        let max_id = tag.layout.max_id_past(past, tag.moment(zone::now()));
        let max_id = max_id.ok_or_else(|| tag.wrong_kind("leaf_advance"))?.of(tag.name())?;
        let position = tag.layout.position_of(max_id);
        if tag.stock().is_some_and(|stock| position > stock.top()) {
            let hint = format!(
                "Advance the coordinator's tag, then run SELECT {}(); here to lease anew.",
                public("leaf_skip_ahead")
            );
            return Err(tag.error(Invalid::new("it is attached, and cannot advance beyond its stock").hint(hint)));
        }
        tag.row.detours.leave_behind(position);
        if max_id > tag.row.max_id {
            raise_counter(followed, tag, slot, max_id)?;
        } else if let Some(slot) = slot {
            if tag.row.cache > 1 || followed.is_some_and(|followed| followed.0.options.cache > 1) {
                outdate_handles(&tag.row);
            }
            // It is reserved already, so the counter can move at once and keep the rest.
            if let Some(mut state) = slot.lock().filter(|state| state.slot.last(slot.cursor()) < position) {
                state.slot.skip_past(slot.cursor(), position);
            }
        }
        if !self.tag.row.fields(Some(&self.before)).is_empty() {
            self.save(Author::Other);
        }
        Ok(())
    }

    /// Begins a new lifetime.
    pub fn restart(mut self) -> Result<()> {
        let (stamp, tag) = (Stamp::here(self.tags.oid()), &mut self.tag);
        if tag.is_attached() {
            let hint = "Restart the coordinator's tag, then drop this one and attach again.";
            return Err(tag.error(Problem::Unsuited { fact: "is attached, so it cannot restart by itself", hint }));
        }
        if !tag.kind().has_counter() {
            counters::remove_for(Some(tag.name()))?;
        }
        self.followed.take().map(|followed| followed.0.oid()).inspect(|&oid| sequence::restart(oid));
        let row = &mut tag.row;
        row.max_id = tag.layout.restart_max_id(&row.spec);
        (row.lifetime, row.last_skip, row.recent_skips) = (catalog::new_lifetime(), None, 0);
        (row.rate, row.detours, row.leases.answers) = (Rate::default(), Detours::default(), Vec::new());
        if stamp.judge(row.stamp.as_deref()) != Provenance::Sealed {
            row.stamp = Some(stamp.text());
        }
        self.save(Author::Other);
        Ok(())
    }

    /// Changes the template, and keeps the count. Returns what keeps that count if the change rolls back.
    pub fn set_template(mut self, template: &str) -> Result<Option<impl FnOnce() + use<>>> {
        let unsuited = |fact, hint| Err(self.tag.error(Problem::Unsuited { fact, hint }));
        if self.tag.is_attached()
            || !self.tag.row.leases.answers.is_empty()
            || !self.tag.row.leases.leased_nodes.is_empty()
        {
            return unsuited(
                "is shared with shards, so its template cannot change",
                "Make a tag whose numbers begin with other text.",
            );
        }
        let has_used_ahead = self.tag.row.detours.used_ahead.iter().any(|used| used.through > self.tag.reserved());
        if has_used_ahead || self.tag.way_back(zone::now()).is_some() {
            return unsuited(
                "has issued numbers under a clock that was ahead",
                "Change its template once that time has passed.",
            );
        }
        let changed = |Tag { row, .. }: &Tag, now| row.spec.with_template(template, row.max_id, now).of(&row.biz_tag);
        let now = self.tag.moment(zone::now()).local;
        self.skip_if_copy(&Stamp::here(self.tags.oid()))?;
        // Handing back is not undone by an error, so a change that is refused anyway must not get that far.
        let unused = Row { max_id: self.slot().map_or(0, |slot| slot.last().cast_signed()), ..self.before.clone() };
        changed(&Tag::new(unused)?, now)?;
        self.slot().map(|slot| self.lower_to_drawn(slot)).transpose()?;

        let (spec, max_id) = changed(&self.tag, now)?;
        let row = &mut self.tag.row;
        (row.spec, row.max_id, row.detours) = (spec, max_id, Detours::default());
        // Positions now mean other numbers, so a counter needs another slot.
        if row.spec.kind.has_counter() {
            row.lifetime = catalog::new_lifetime();
        }
        let (table, old) = (self.tags.oid(), self.before.clone());
        let new = self.save(Author::Other).row;
        Ok((new.lifetime != old.lifetime).then(|| {
            Database::current();
            let old_slot = SlotRef::obtain(SlotKey::here(table, old.slot_id()));
            transaction::retire(old_slot);
            move || {
                let drawn = slot_of(table, &new).map(|slot| slot.last().cast_signed());
                let carried = drawn.and_then(|drawn| old.spec.max_id_from(&new.spec, drawn, now).ok());
                if let (Some(carried), Some(mut state)) = (carried, old_slot.lock()) {
                    state.slot.skip_past(old_slot.cursor(), carried.cast_unsigned());
                }
            }
        }))
    }

    /// Removes the tag and its grants, unless a column's default uses it.
    pub fn remove(self) -> Result<()> {
        let name = Text(self.tag.name().to_owned());
        if xact::select("SELECT leaf_catalog._leaf_try_delete($1)", &[name.into()]) == Some(false) {
            remove_belongings(Some(&self.delete().row))?;
        }
        Ok(())
    }
}
