//! One backend's view of one tag, and how it is kept current.

use std::time::Instant;

use foldhash::HashSet;
use leaf_core::engine::{Bounds, Generation, Node, Position, Window};
use leaf_core::kinds::{Draft, Lookahead};
use leaf_core::time::Timestamp;

use super::source::{self, Cache, Found, Source, Subject};
use crate::catalog::Tag;
use crate::error::Result;
use crate::pg::tuple::RowLockHolder;
use crate::pg::{Oid, changes, role, xact};
use crate::settings;
use crate::shared::{CatalogChanges, SlotKey, SlotRef};

/// When a handle was checked, and for whom. The counts only rise, so their sum stands for them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Checked {
    changes: u64,
    user: Oid,
}

impl Checked {
    #[inline(always)]
    fn now(catalog: CatalogChanges) -> Self {
        Self { changes: changes::count() + catalog.count(), user: role::caller() }
    }
}

/// The text that a handle renders into.
#[derive(Default)]
pub(super) struct Drafted {
    pub draft: Draft,
    /// The stored form of the arguments that are in it, if there are any.
    pub args: Option<Vec<u8>>,
}

/// The fields that a draw reads come first, and share few cache lines.
#[repr(C)]
pub struct Handle {
    checked: Checked,
    catalog: CatalogChanges,
    /// Whether values come straight from the slot, with no sequence to watch and no cache.
    pub(super) is_direct: bool,
    pub(super) node: Node,
    /// Set by the first draw. Reading a tag's values needs no slot.
    pub(super) slot: Option<SlotRef>,
    pub(super) window: Window,
    /// The last position drawn through this handle.
    pub(super) last: Position,
    pub last_id: Option<i64>,
    pub(super) source: Source,
    pub(super) cache: Cache,
    /// The clock at the last draw, if the tag follows it.
    pub(super) drawn_at: Timestamp,
    /// An opaque tag's next IDs. Like the draft, it is large, and only some kinds have one.
    pub(super) ahead: Option<Box<Lookahead>>,
    pub(super) draft: Option<Box<Drafted>>,
    pub tag: Tag,
    /// A dated template's bounds, and the Unix second that they hold for.
    pub(super) second: Option<(i64, Bounds)>,
    /// The other users who have passed the check since the last change. A security definer's trigger
    /// and its caller may take turns for every row.
    other_users: HashSet<Oid>,
    /// The sequence that the caller named, if not a tag.
    sequence: Option<Oid>,
    pub(super) key: SlotKey,
    /// The slot's generation when its sequence was last looked at.
    pub(super) generation: Option<Generation>,
    /// `last_id` is forgotten when this count moves on, as `currval` is.
    discards: u64,
}

impl Handle {
    pub(super) fn open(subject: Subject) -> Result<Self> {
        Ok(Self::look_up(subject, Instant::now() + settings::wait_timeout())?.0)
    }

    /// Reads the tables, giving up at `by`. Also returns who keeps the worker from the row.
    fn look_up(subject: Subject, by: Instant) -> Result<(Self, RowLockHolder)> {
        let catalog = CatalogChanges::attach(subject.topic());
        xact::accept_invalidations();
        // Taken before the look-up, so that a change during it outdates the result.
        let checked = Checked::now(catalog);
        let Found { key, tag, holder, source, cache } = source::look_up(subject, by)?;
        let handle = Self {
            checked,
            catalog,
            other_users: HashSet::default(),
            sequence: if let Subject::Sequence(oid) = subject { Some(oid) } else { None },
            is_direct: matches!(source, Source::Slot) && cache.size == 1,
            source,
            cache,
            key,
            slot: None,
            generation: None,
            window: Window::default(),
            last: 0,
            node: 0,
            drawn_at: Timestamp(0),
            last_id: None,
            discards: changes::discards(),
            tag,
            second: None,
            ahead: None,
            draft: None,
        };
        Ok((handle, holder))
    }

    #[inline(always)]
    pub(super) fn is_current(&self) -> bool {
        self.checked == Checked::now(self.catalog)
    }

    /// Whether a new handle would do as well: this one's tag is gone, or it is outdated and has never drawn.
    pub(super) fn is_spare(&self) -> bool {
        self.slot.map_or(!self.is_current() && self.last_id.is_none(), |slot| slot.lock().is_none())
    }

    pub(super) fn make_current(&mut self) -> Result<()> {
        // Some pools reset the session after each use. That counts as a change, but calls for no look-up.
        let discards = changes::discards() - std::mem::replace(&mut self.discards, changes::discards());
        if discards > 0 {
            (self.last_id, self.cache.positions) = (None, 0..0);
            self.checked.changes = self.checked.changes.saturating_add(discards);
        }
        let now = Checked::now(self.catalog);
        if now.changes == self.checked.changes && self.other_users.contains(&now.user) {
            self.other_users.insert(std::mem::replace(&mut self.checked, now).user);
        }
        if now == self.checked { Ok(()) } else { self.refresh() }
    }

    /// Reads the tag's row again.
    pub fn refresh(&mut self) -> Result<()> {
        self.refresh_by(Instant::now() + settings::wait_timeout()).map(drop)
    }

    /// The same, giving up at `by`. Returns who keeps the worker from the row.
    pub(super) fn refresh_by(&mut self, by: Instant) -> Result<RowLockHolder> {
        // Should the look-up fail, nothing more may be drawn on the strength of the last one.
        let before = std::mem::replace(&mut self.checked, Checked { changes: u64::MAX, user: Oid::INVALID });
        let mut users = std::mem::take(&mut self.other_users);
        let (mut fresh, holder) =
            Self::look_up(self.sequence.map_or(Subject::Tag(self.tag.name()), Subject::Sequence), by)?;
        if fresh.key == self.key {
            (fresh.slot, fresh.last_id) = (self.slot, self.last_id);
            if fresh.checked.changes == before.changes {
                users.extend((before.user != fresh.checked.user).then_some(before.user));
                fresh.other_users = users;
            }
        }
        *self = fresh;
        Ok(holder)
    }
}
