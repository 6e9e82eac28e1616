//! Changes by plain SQL, as the guard trigger sees them: before they are written, with the row locked.

mod insert;
mod update;

use leaf_core::kinds::{KEY_LEN, Spec};

pub use self::insert::inserted;
pub use self::update::updated;
use super::{remove_belongings, take_removal_into_effect};
use crate::catalog::Row;
use crate::error::{OfTag, Problem, Result};
use crate::pg::{Oid, process, role};

pub fn supply_key(spec: &mut Spec) {
    if spec.needs_key() && spec.key.is_none() {
        spec.key = Some(process::random_bytes::<KEY_LEN>().to_vec());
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

/// Follows up the deletion of a row, or of all rows.
pub fn removed(table: Oid, row: Option<&Row>) -> Result<()> {
    take_removal_into_effect(table, row);
    // A subscriber gets the publisher's deletion of the grants and counters.
    if process::is_subscriber() { Ok(()) } else { remove_belongings(row) }
}
