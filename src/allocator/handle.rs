//! One backend's view of one tag, and how it is kept current.

use std::time::{Duration, Instant};

use leaf_core::engine::{Bounds, Node, Position, Window};
use leaf_core::kinds::Draft;
use leaf_core::time::Timestamp;

use crate::catalog::{Tag, Tags, grants};
use crate::error::{Delay, Problem, Result};
use crate::pg::deadline::{self, Expired};
use crate::pg::tuple::Claim;
use crate::pg::{Oid, hooks, role, xact};
use crate::settings;
use crate::shared::{CatalogChanges, SlotKey, SlotRef};

/// The least time that a look-up gets. One that merely starts late must not be blamed on a lock.
const GRACE: Duration = Duration::from_millis(250);

/// When a handle was checked, and for whom. Both counts only rise, so their sum stands for them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Checked {
    changes: u64,
    user: Oid,
}

impl Checked {
    #[inline(always)]
    fn now(catalog: CatalogChanges) -> Self {
        Self { changes: hooks::changes() + catalog.count(), user: role::caller() }
    }
}

pub struct Handle {
    checked: Checked,
    catalog: CatalogChanges,
    pub(super) key: SlotKey,
    /// Set by the first draw. Reading a tag's values needs no slot.
    pub(super) slot: Option<SlotRef>,
    pub(super) window: Window,
    /// The last position drawn through this handle.
    pub(super) last: Position,
    pub(super) node: Node,
    /// The clock at the last draw, if the tag follows it.
    pub(super) drawn_at: Timestamp,
    pub last_id: Option<i64>,
    pub tag: Tag,
    /// A dated template's bounds, and the Unix second that they hold for.
    pub(super) second: Option<(i64, Bounds)>,
    /// A template's draft, and the stored form of the arguments in it.
    pub(super) draft: Option<(Vec<u8>, Draft)>,
}

impl Handle {
    pub(super) fn open(name: &str) -> Result<Self> {
        Ok(Self::look_up(name, Instant::now() + settings::wait_timeout())?.0)
    }

    /// Reads the tag's row and checks that the caller may use it. The table's lock is released
    /// again, or a queued VACUUM FULL would stall the worker until this transaction ends.
    fn look_up(name: &str, by: Instant) -> Result<(Self, Claim)> {
        let catalog = CatalogChanges::attach();
        xact::accept_invalidations();
        let checked = Checked::now(catalog);
        let read = || -> Result<_> {
            let tags = Tags::read()?;
            let (tag, claim) = tags.get(name)?;
            if !grants::caller_may_draw(&tag)? {
                return Err(tag.error(Problem::MayNotDraw));
            }
            Ok((SlotKey::here(tags.oid(), tag.row.lifetime), tag, claim))
        };
        let (key, tag, claim) = deadline::until(by.max(Instant::now() + GRACE), || xact::with_scratch_memory(read))
            .map_err(|Expired| Problem::NoSegment(Delay::TableLocked).of(name))??;
        let (window, slot, last_id, second, draft) = Default::default();
        Ok((
            Self {
                checked,
                catalog,
                key,
                slot,
                window,
                last: 0,
                node: 0,
                drawn_at: Timestamp(0),
                last_id,
                tag,
                second,
                draft,
            },
            claim,
        ))
    }

    #[inline(always)]
    pub(super) fn is_current(&self) -> bool {
        self.checked == Checked::now(self.catalog)
    }

    /// Reads the tag's row again.
    pub fn refresh(&mut self) -> Result<()> {
        self.refresh_by(Instant::now() + settings::wait_timeout()).map(drop)
    }

    /// The same, giving up at `by`. Returns who keeps the worker from the row.
    pub(super) fn refresh_by(&mut self, by: Instant) -> Result<Claim> {
        // Should the look-up fail, nothing more may be drawn on the strength of the last one.
        self.checked.user = Oid::INVALID;
        let (fresh, claim) = Self::look_up(self.tag.name(), by)?;
        *self = if fresh.key == self.key { Self { slot: self.slot, last_id: self.last_id, ..fresh } } else { fresh };
        Ok(claim)
    }
}
