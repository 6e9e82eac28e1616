//! The extension's tables, and reading them. Only [`change`](crate::change) writes a tag.
//!
//! Reads take a fresh snapshot, so a caller in REPEATABLE READ sees tags as they are now.

pub mod grants;

mod column;
mod row;
mod stamp;
mod tag;

use std::ops::ControlFlow;

pub use self::row::{DEFAULT_MAX_STEP, Leases, NAMELESS, Row};
pub use self::stamp::{Provenance, Stamp};
pub use self::tag::{ALL_TAGS, MAX_CACHE, Tag};
use crate::error::{Error, OfTag, Problem, Result};
use crate::pg::sequence_name::SequenceName;
use crate::pg::table::{Busy, Key, Patience, Table};
use crate::pg::tuple::{RowLockHolder, Tuple};
use crate::pg::{Oid, changes, names, process, value};

/// How many edits away a name may be, to be offered for a mistyped one.
const NEAR: usize = 2;
/// How many names are compared with it, so that a typo costs little among a million tags.
const CANDIDATES: usize = 2000;

/// The OID of `id_segment`.
pub fn table_oid() -> Result<Oid> {
    changes::watched_table(|| names::relation_named(c"leaf_catalog", c"id_segment")).ok_or_else(Error::not_installed)
}

/// The sequence that a slot's ID stands for. Any other ID is a lifetime.
pub fn sequence_of_slot(slot_id: i64) -> Option<Oid> {
    u32::try_from(slot_id).ok().map(Oid::from)
}

/// A random number for one lifetime of a tag, which is no sequence's OID.
pub fn new_lifetime() -> i64 {
    process::random_number() | 1 << 62
}

/// Passes the key that finds the row of a slot, or of a lifetime, to `search`.
pub fn with_key<T>(slot_id: i64, search: impl FnOnce(&[Key]) -> T) -> T {
    match sequence_of_slot(slot_id) {
        Some(sequence) => search(&[Key::Bytes("sequence", SequenceName::Known(sequence).stored().as_bytes())]),
        None => search(&[Key::Bigint("lifetime", slot_id)]),
    }
}

/// The `id_segment` table, open.
pub struct Tags(Table);

impl Tags {
    pub fn read() -> Result<Self> {
        Self::read_in(table_oid()?).ok_or_else(Error::not_installed)
    }

    /// Opens the table that a slot came from, unless that has been dropped.
    pub fn read_in(table: Oid) -> Option<Self> {
        Table::read(table).map(Self)
    }

    pub fn write() -> Result<Self> {
        Self::await_write_in(table_oid()?).ok_or_else(Error::not_installed)
    }

    pub fn write_in(table: Oid, patience: Patience) -> std::result::Result<Option<Self>, Busy> {
        Ok(Table::write(table, patience)?.map(Self))
    }

    pub fn await_write_in(table: Oid) -> Option<Self> {
        Self::write_in(table, Patience::Wait).ok().flatten()
    }

    pub const fn table(&self) -> &Table {
        &self.0
    }

    pub fn oid(&self) -> Oid {
        self.0.oid()
    }

    /// A tag's row, and who keeps the worker from it.
    pub fn row(&self, name: &str) -> Result<Option<(Row, RowLockHolder)>> {
        Tag::check_name(name).of(name)?;
        self.0.find(&[Key::Text("biz_tag", &value::encode(name.as_bytes()))]).map(|tuple| self.held(&tuple)).transpose()
    }

    /// Whether this transaction keeps the worker from every row.
    pub fn holder_of_all(&self) -> RowLockHolder {
        if self.0.is_locked_by_me() || process::is_alone() { RowLockHolder::Mine } else { RowLockHolder::Nobody }
    }

    fn held(&self, tuple: &Tuple) -> Result<(Row, RowLockHolder)> {
        let holder = self.holder_of_all();
        Ok((Row::read(tuple)?, if holder == RowLockHolder::Mine { holder } else { tuple.lock_holder() }))
    }

    pub fn find(&self, name: &str) -> Result<Option<Tag>> {
        self.row(name)?.map(|(row, _)| Tag::new(row)).transpose()
    }

    /// The row that a slot goes with, and who keeps the worker from it.
    pub fn row_of_slot(&self, slot_id: i64) -> Result<Option<(Row, RowLockHolder)>> {
        with_key(slot_id, |key| self.0.find(key)).map(|tuple| self.held(&tuple)).transpose()
    }

    pub fn find_by_slot(&self, slot_id: i64) -> Result<Option<Tag>> {
        with_key(slot_id, |key| self.0.find(key)).map(|tuple| Tag::new(Row::read(&tuple)?)).transpose()
    }

    /// The lifetime of every tag.
    pub fn lifetimes(&self) -> Vec<i64> {
        let mut lifetimes = Vec::new();
        self.0.scan(&[], |tuple| lifetimes.extend(tuple.columns().get::<i64>("lifetime")));
        lifetimes
    }

    /// Whether the database is sealed. A seal marks every row, so any one tells.
    pub fn are_sealed(&self) -> bool {
        self.has_sealed_among(1)
    }

    /// Whether any tag is sealed, as some may be that were restored beside others.
    pub fn has_sealed(&self) -> bool {
        self.has_sealed_among(usize::MAX)
    }

    fn has_sealed_among(&self, mut rows: usize) -> bool {
        let mut is_sealed = false;
        self.0.scan_until(&[], |tuple| {
            (is_sealed, rows) = (Row::text_of(&tuple, "stamp").as_deref() == Some(Stamp::SEALED), rows - 1);
            if is_sealed || rows == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        is_sealed
    }

    /// The error for a missing tag. It offers only a name that the caller could use.
    pub fn unknown(&self, name: &str) -> Error {
        let typed = name.trim().to_lowercase();
        let within = NEAR.min(typed.chars().count() / 2);
        let (mut near, mut seen) = (vec![(0, typed.clone())], 0);
        self.0.scan_until(&[], |tuple| {
            let other = Row::text_of(&tuple, "biz_tag").filter(|other| other.len().abs_diff(typed.len()) <= 4 * NEAR);
            near.extend(other.map(|other| (strsim::osa_distance(&typed, &other.to_lowercase()), other)));
            seen += 1;
            if seen < CANDIDATES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        near.retain(|&(distance, _)| distance <= within);
        near.sort_unstable();
        let is_usable = |name: &String| matches!(self.row(name), Ok(Some((row, _))) if matches!(grants::caller_may(grants::Right::Draw, &row), Ok(true)));
        Problem::Unknown { near: near.into_iter().map(|(_, name)| name).find(is_usable) }.of(name)
    }
}
