//! The names of PostgreSQL's objects, and the objects of those names.

use std::ffi::{CStr, c_char};

use pgrx::pg_sys::{self, Oid};
use pgrx::spi::quote_qualified_identifier;

use super::value;

pub(super) fn valid(oid: Oid) -> Option<Oid> {
    (oid != Oid::INVALID).then_some(oid)
}

/// # Safety
/// `name` must be null or a C string.
pub(super) unsafe fn owned(name: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    (!name.is_null()).then(|| value::decode(unsafe { CStr::from_ptr(name) }.to_bytes()).into_owned())
}

pub fn relation_named(schema: &CStr, name: &CStr) -> Option<Oid> {
    // SAFETY: both names are C strings.
    unsafe { valid(pg_sys::get_relname_relid(name.as_ptr(), valid(pg_sys::get_namespace_oid(schema.as_ptr(), true))?)) }
}

/// The sequence that `name` stands for in SQL, by the caller's `search_path`. Any other text gives `None`.
pub fn sequence_named(name: &[u8]) -> Option<Oid> {
    let (mut name, mut parts) = ([name, &[0]].concat(), std::ptr::null_mut());
    // SAFETY: the name is a C string, which the parts point into. The list is null if it is empty.
    unsafe {
        let is_a_name = pg_sys::SplitIdentifierString(name.as_mut_ptr().cast(), b'.' as c_char, &mut parts);
        let parts = parts.as_ref().filter(|_| is_a_name)?;
        let (schema, relation) = match std::slice::from_raw_parts(parts.elements, parts.length as usize) {
            [relation] => (std::ptr::null_mut(), relation.ptr_value),
            [schema, relation] => (schema.ptr_value, relation.ptr_value),
            _ => return None,
        };
        let (wanted, missing_ok) =
            (pg_sys::makeRangeVar(schema.cast(), relation.cast(), -1), pg_sys::RVROption::RVR_MISSING_OK);
        let oid = pg_sys::RangeVarGetRelidExtended(wanted, pg_sys::NoLock as _, missing_ok, None, std::ptr::null_mut());
        (pg_sys::get_rel_relkind(oid) == pg_sys::RELKIND_SEQUENCE as c_char).then_some(oid)
    }
}

/// `name` within `schema`, quoted for SQL.
pub fn qualify(schema: Oid, name: &str) -> Option<String> {
    // SAFETY: the result is null or a C string.
    Some(quote_qualified_identifier(unsafe { owned(pg_sys::get_namespace_name(schema)) }?.as_str(), name))
}

/// A relation's name, qualified and quoted for SQL, unless it is gone.
pub fn of_relation(relation: Oid) -> Option<String> {
    // SAFETY: any OID is a valid argument, and the name is null or a C string.
    unsafe { qualify(pg_sys::get_rel_namespace(relation), &owned(pg_sys::get_rel_name(relation))?) }
}

/// Whether the caller's `search_path` has this schema.
pub fn is_searched(schema: Oid) -> bool {
    // SAFETY: the result is a list of OIDs, or null for an empty one.
    unsafe { pg_sys::list_member_oid(pg_sys::fetch_search_path(false), schema) }
}
