//! Moving tags, and saying who may use them.

use leaf_core::Invalid;
use leaf_core::kinds::{Kind, Layout};
use pgrx::pg_extern;

use super::Sql;
use crate::allocator::require_writable;
use crate::catalog::{self, ALL_TAGS, Locked, Tags, grants};
use crate::error::{Error, Problem, Result};
use crate::pg::role::Role;
use crate::pg::value::Text;
use crate::pg::{process, xact};
use crate::session;
use crate::shared::{SlotKey, SlotRef};

/// Locks the row of a tag that the caller may manage, unless there is no such tag.
pub fn lock_to_manage<'t>(tags: &'t Tags, name: &str) -> Result<Option<Locked<'t>>> {
    // Those who may not manage a tag must not get to hold up its worker either.
    while let Some(tag) = tags.find(name)? {
        if !tag.caller_may_manage() {
            return Err(tag.error(Problem::MayNotManage));
        }
        if let Some(locked) = tags.await_lock(tag.row.lifetime)? {
            return Ok(Some(locked));
        }
    }
    Ok(None)
}

/// Does `change` to a tag, and to its slot if it has one.
fn manage(name: &str, change: impl FnOnce(Locked, Option<SlotRef>) -> Result<()>) -> Sql<()> {
    require_writable(name)?;
    let tags = Tags::write()?;
    let locked = lock_to_manage(&tags, name)?.ok_or_else(|| tags.unknown(name))?;
    let slot = SlotRef::find(SlotKey::here(tags.oid(), locked.tag.row.lifetime));
    change(locked, slot)?;
    xact::next_command();
    Ok(())
}

fn require_database_owner() -> Result<()> {
    require_writable(ALL_TAGS)?;
    if Role::database_owner().includes_caller() { Ok(()) } else { Err(Problem::MayNotManage.of(ALL_TAGS)) }
}

#[pg_extern]
fn leaf_advance(tag: Text, past: i64) -> Sql<()> {
    manage(&tag.0, |mut locked, slot| {
        let tag = &mut locked.tag;
        let max_id = match &tag.layout {
            Layout::Plain(_) => past,
            Layout::Snowflake(snowflake) => snowflake.position_past(past).cast_signed(),
            _ => return Err(tag.wrong_kind("leaf_advance")),
        };
        let position = tag.layout.position_of(max_id);
        if tag.stock().is_some_and(|stock| position > stock.top()) {
            let hint = "Advance the coordinator's tag, then run SELECT leaf_skip_ahead(); here to lease anew.";
            return Err(tag.error(Invalid::new("it is attached, and cannot advance beyond its stock").hint(hint)));
        }
        if max_id > tag.row.max_id {
            slot.inspect(SlotRef::close);
            tag.row.set_max_id(max_id);
            locked.save();
        } else if let Some(slot) = slot
            && let Some(mut state) = slot.lock()
            && state.slot.last(slot.cursor()) < position
        {
            // It is reserved already, so the counter can move at once and keep the rest.
            state.slot.skip_past(slot.cursor(), position);
        }
        Ok(())
    })
}

#[pg_extern]
fn leaf_restart(tag: Text) -> Sql<()> {
    manage(&tag.0, |mut locked, slot| {
        let (table, tag) = (locked.table(), &mut locked.tag);
        if tag.is_attached() {
            let hint = "Restart the coordinator's tag, then drop this one and attach again.";
            return Err(tag.error(Problem::Unsuited { fact: "is attached, so it cannot restart by itself", hint }));
        }
        let continues_a_period = tag.kind() == Kind::Format && tag.layout.follows_clock();
        tag.row.set_max_id(if continues_a_period { 0 } else { tag.row.spec.start - 1 });
        (tag.row.lifetime, tag.row.stamp, tag.row.last_skip) =
            (catalog::new_lifetime(), Some(catalog::stamp(table)), None);
        locked.save();
        slot.into_iter().for_each(session::retire);
        session::catalog_changed(table);
        Ok(())
    })
}

#[pg_extern]
fn leaf_skip_ahead() -> Sql<()> {
    require_database_owner()?;
    let tags = Tags::write()?;
    for lifetime in tags.lifetimes() {
        process::check_interrupts();
        xact::with_scratch_memory(|| -> Result<()> {
            if let Some(mut locked) = tags.await_lock(lifetime)? {
                SlotRef::find(SlotKey::here(tags.oid(), lifetime)).inspect(SlotRef::close);
                locked.tag.row.stamp = Some(catalog::COPY_STAMP.to_owned());
                locked.save();
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Does `change` to the grants on one tag or on all.
fn change_grants(tag: &str, change: impl FnOnce() -> Result<()>) -> Sql<()> {
    if tag == ALL_TAGS {
        require_database_owner()?;
    } else {
        // The row stays unlocked, so that a grant holds up no one's draw.
        require_writable(tag)?;
        let tags = Tags::read()?;
        let tag = tags.find(tag)?.ok_or_else(|| tags.unknown(tag))?;
        if !tag.caller_may_manage() {
            return Err(tag.error(Problem::MayNotManage).into());
        }
    }
    change()?;
    session::catalog_changed(catalog::table_oid()?);
    xact::next_command();
    Ok(())
}

fn role_named(Text(name): Text, missing_ok: bool) -> Result<Role> {
    match Role::named(&name) {
        Role::Missing(_) if !missing_ok => Err(Error::unknown_role(&name)),
        role => Ok(role),
    }
}

#[pg_extern]
fn leaf_grant(tag: Text, role: Text, missing_ok: bool) -> Sql<()> {
    change_grants(&tag.0, || grants::add(&tag.0, role_named(role, missing_ok)?))
}

#[pg_extern]
fn leaf_revoke(tag: Text, role: Text, missing_ok: bool) -> Sql<()> {
    change_grants(&tag.0, || grants::remove(&tag.0, &role_named(role, missing_ok)?))
}
