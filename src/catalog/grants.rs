//! The `id_segment_grant` table: who may draw from a tag besides its owner.

use pgrx::IntoDatum;

use super::{ALL_TAGS, Row};
use crate::error::{Error, Result};
use crate::pg::role::Role;
use crate::pg::table::{Key, Patience, Table};
use crate::pg::tuple::Tuple;
use crate::pg::value::{self, Text};
use crate::pg::{process, system};

const BIZ_TAG: i16 = 1;

fn open(write: bool) -> Result<Table> {
    let oid = system::oid_in(system::schema_of(super::table_oid()?), c"id_segment_grant");
    let table = oid.and_then(|oid| if write { Table::write(oid, Patience::Wait).ok()? } else { Table::read(oid) });
    table.ok_or_else(Error::not_installed)
}

/// Visits the grants that name `tag`, or all grants.
fn scan(table: &Table, tag: Option<&str>, mut visit: impl FnMut(&Tuple, &str, &Role)) {
    let tag = tag.map(|tag| value::encode(tag.as_bytes()));
    table.scan(tag.as_deref().map(|tag| Key::Text(BIZ_TAG, tag)), |grant| {
        let mut columns = grant.columns();
        if let (Some(Text(tag)), Some(role)) = (columns.read(), columns.read()) {
            visit(&grant, &tag, &role);
        }
    });
}

fn is_same(a: &Role, b: &Role) -> bool {
    a == b || a.oid().is_some_and(|oid| b.oid() == Some(oid))
}

/// A role that may draw from the tag, and whose privileges the caller has.
pub fn callers_right(row: &Row) -> Result<Option<Role>> {
    if let Some(manager) = row.callers_right_to_manage() {
        return Ok(Some(manager));
    }
    let table = open(false)?;
    Ok([row.biz_tag.as_str(), ALL_TAGS].into_iter().find_map(|name| {
        let mut right = None;
        scan(&table, Some(name), |_, _, role| {
            right = right.take().or_else(|| role.includes_caller().then(|| role.clone()))
        });
        right
    }))
}

pub fn add(tag: &str, role: Role) -> Result<()> {
    let table = open(true)?;
    let mut exists = false;
    scan(&table, Some(tag), |_, _, granted| exists |= is_same(granted, &role));
    if !exists {
        let grant_id = i64::from_ne_bytes(process::random_bytes());
        table.insert(&[Text(tag.to_owned()).into_datum(), role.into_datum(), grant_id.into_datum()]);
    }
    Ok(())
}

pub fn remove(tag: &str, role: &Role) -> Result<()> {
    remove_where(Some(tag), |_, granted| is_same(granted, role))
}

/// Removes the grants on a tag that is gone, or on all tags by name.
pub fn remove_for(tag: Option<&str>) -> Result<()> {
    remove_where(tag, |tag, _| tag != ALL_TAGS)
}

fn remove_where(tag: Option<&str>, goes: impl Fn(&str, &Role) -> bool) -> Result<()> {
    let table = open(true)?;
    scan(&table, tag, |grant, tag, role| {
        if goes(tag, role) {
            table.delete(grant);
        }
    });
    Ok(())
}
