//! What a handle stands for, and where its values come from.

use std::ops::Range;
use std::time::{Duration, Instant};

use leaf_core::engine::Position;
use leaf_core::kinds::{Kind, Spec};

use crate::catalog::grants::{self, Right};
use crate::catalog::{MAX_CACHE, Row, Tag, Tags};
use crate::change::Followed;
use crate::error::{Error, Problem, Result, TimeoutCause};
use crate::pg::changes::{self, Topic};
use crate::pg::deadline::{self, Expired};
use crate::pg::sequence::{PageWatch, Sequence};
use crate::pg::sequence_name::SequenceName;
use crate::pg::tuple::RowLockHolder;
use crate::pg::{Oid, names, xact};
use crate::shared::{SlotKey, topic_of};

/// The least time that a look-up gets. One that merely starts late must not be blamed on a lock.
const GRACE: Duration = Duration::from_millis(250);

/// What the caller has named.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Tag(&'a str),
    Sequence(Oid),
}

impl Subject<'_> {
    pub fn topic(self) -> Topic {
        match self {
            Self::Tag(name) => topic_of(name),
            Self::Sequence(oid) => topic_of(oid),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    /// The tag's slot.
    Slot,
    /// Its slot, for as long as the watch shows that no one else has changed this sequence.
    Following(Oid, Option<PageWatch>),
    /// `nextval`, for a sequence that we cannot follow.
    Unfollowable(Oid),
    /// `nextval`, for a sequence whose file this transaction has made. That file commits or vanishes with
    /// all that was drawn from it, and the slot stays as it is in case of a rollback.
    Rewritten { sequence: Oid, is_prepared: bool },
}

/// Positions that a connection has taken for itself.
#[derive(Default)]
pub struct Cache {
    /// How many it takes at a time.
    pub size: u64,
    pub positions: Range<Position>,
}

/// A tag that the caller may use.
pub struct Found {
    pub key: SlotKey,
    pub tag: Tag,
    pub holder: RowLockHolder,
    pub source: Source,
    pub cache: Cache,
}

/// Reads the tables, giving up at `by`.
///
/// The locks are released again, or a queued VACUUM FULL or ALTER SEQUENCE would stall the worker until
/// this transaction ends.
pub fn look_up(subject: Subject, by: Instant) -> Result<Found> {
    let read = |name: &str, read: &dyn Fn(&Tags) -> Result<(Row, RowLockHolder)>| {
        let found = || Tags::read().and_then(|tags| Ok((tags.oid(), read(&tags)?)));
        deadline::until(by.max(Instant::now() + GRACE), || xact::with_scratch_memory(found))
            .map_err(|Expired| Problem::NoSegment(TimeoutCause::TableLocked).of(name))?
    };
    let open = |sequence| {
        changes::watch_sequence(sequence, subject.topic());
        Sequence::wait(sequence)
    };
    let (sequence, (table, (row, holder))) = match subject {
        Subject::Tag(name) => {
            let found = read(name, &|tags| {
                let (row, holder) = tags.row(name)?.ok_or_else(|| tags.unknown(name))?;
                if grants::caller_may(Right::Draw, &row)? {
                    Ok((row, holder))
                } else {
                    Err(Problem::MayNotDraw.of(name))
                }
            })?;
            (found.1.0.sequence_oid().and_then(open), found)
        }
        Subject::Sequence(oid) => {
            let sequence = open(oid).ok_or_else(|| Error::no_sequence(oid))?;
            if !sequence.caller_may_draw() {
                return Err(Error::sequence_denied(oid, "USAGE"));
            }
            let name: String = names::of_relation(oid).unwrap_or_default().chars().take(128).collect();
            let found = read(&name, &|tags| {
                let none = || (Row::new(String::new(), Spec::of(Kind::Plain)), tags.holder_of_all());
                let (row, holder) = tags.row_of_slot(oid.to_u32().into())?.unwrap_or_else(none);
                Ok((Row { biz_tag: name.clone(), sequence: Some(SequenceName::Known(oid)), ..row }, holder))
            })?;
            (Some(sequence), found)
        }
    };
    let size =
        sequence.as_ref().map_or(1, |sequence| sequence.options.cache.min(MAX_CACHE.into())).max(row.cache.into());
    let source = sequence.map_or(Source::Slot, |sequence| {
        let oid = sequence.oid();
        match Followed::new(sequence) {
            Some(followed) if followed.0.is_rewritten() => Source::Rewritten { sequence: oid, is_prepared: false },
            Some(_) => Source::Following(oid, None),
            None => Source::Unfollowable(oid),
        }
    });
    let cache = Cache { size: size.unsigned_abs(), ..Cache::default() };
    Ok(Found { key: SlotKey::here(table, row.slot_id()), tag: Tag::new(row)?, holder, source, cache })
}
