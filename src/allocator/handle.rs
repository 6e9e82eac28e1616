//! One backend's view of one tag, and the draws that need no lock.

use std::time::Instant;

use leaf_core::Invalid;
use leaf_core::engine::{Bounds, Miss, Node, Position, Window};
use leaf_core::kinds::{Draft, Layout};
use leaf_core::time::{ClockWatch, Timestamp};

use crate::catalog::{Tag, Tags, grants};
use crate::error::{Delay, OfTag, Problem, Result};
use crate::pg::call::Call;
use crate::pg::deadline::{self, Expired};
use crate::pg::tuple::Claim;
use crate::pg::value::{self, Texts};
use crate::pg::{Datum, Oid, hooks, role, xact, zone};
use crate::settings;
use crate::shared::{CatalogChanges, SlotKey, SlotRef};

/// What a caller asks of a tag.
#[derive(Clone, Copy)]
pub struct Demand {
    /// How many consecutive positions to draw now.
    pub count: u64,
    /// How many it is going to draw in all, these included.
    pub batch: u64,
    /// Whether the positions are for a shard, which shows them with a node number of its own.
    pub is_leased: bool,
    /// The highest position that the caller has a use for.
    pub ceiling: Position,
}

impl Demand {
    pub const ONE: Self = Self::consecutive(1);

    pub const fn consecutive(count: u64) -> Self {
        Self { count, batch: count, is_leased: false, ceiling: Position::MAX }
    }

    pub const fn leased(count: u64) -> Self {
        Self { is_leased: true, ..Self::consecutive(count) }
    }
}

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
    second: Option<(i64, Bounds)>,
    /// A template's draft, and the stored form of the arguments in it.
    draft: Option<(Vec<u8>, Draft)>,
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
        let (key, tag, claim) = deadline::until(by, || xact::with_scratch_memory(read))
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

    /// Draws from the window, for a tag that ignores the clock.
    #[inline(always)]
    fn count(&self) -> std::result::Result<Position, Miss> {
        self.slot.as_ref().ok_or_else(Miss::default)?.cursor().draw(self.window)
    }

    /// Reads the clock. If it has stepped back, the draw goes the slow way, which reports that.
    #[inline(always)]
    fn now(&mut self) -> std::result::Result<Timestamp, Miss> {
        let now = zone::now();
        if ClockWatch::is_step(std::mem::replace(&mut self.drawn_at, now), now) {
            Err(Miss::default())
        } else {
            Ok(now)
        }
    }

    /// Draws from the window, at or above the floor.
    #[inline(always)]
    fn count_within(&mut self, bounds: &Bounds) -> std::result::Result<Position, Miss> {
        // The counter is at least where we left it, so only a new floor needs more than an add.
        self.last = if self.last >= bounds.floor {
            self.count()?
        } else {
            self.slot.as_ref().ok_or_else(Miss::default)?.cursor().draw_within(self.window, bounds, 1)?
        };
        Ok(self.last)
    }

    /// Draws an ID if that takes no lock. It neither panics nor calls into PostgreSQL.
    #[inline(always)]
    pub fn try_next_id(&mut self) -> std::result::Result<i64, Miss> {
        let id = match &self.tag.layout {
            Layout::Plain(plain) => plain.value(self.count()?),
            _ => self.try_next_other_id()?,
        };
        self.last_id = Some(id);
        Ok(id)
    }

    /// Out of line, so that the plain tag's path needs no stack frame to speak of.
    #[inline(never)]
    fn try_next_other_id(&mut self) -> std::result::Result<i64, Miss> {
        match &self.tag.layout {
            &Layout::Snowflake(snowflake) => {
                let bounds = snowflake.bounds(self.now()?).map_err(|_| Miss::default())?;
                Ok(snowflake.id(self.count_within(&bounds)?, self.node))
            }
            Layout::Opaque(opaque) => Ok(opaque.id(self.count()?)),
            _ => Err(Miss::default()),
        }
    }

    /// Draws an ID after `miss`, as the first of `batch`.
    pub fn next_id(&mut self, miss: Miss, batch: u64, function: &'static str) -> Result<i64> {
        let admit =
            |handle: &mut Self| if handle.tag.kind().is_text() { Err(handle.tag.wrong_kind(function)) } else { Ok(()) };
        let position = self.draw(miss, Demand { batch, ..Demand::ONE }, admit)?;
        self.last_id = self.tag.layout.id(position, self.node);
        self.last_id.ok_or_else(|| self.tag.wrong_kind(function))
    }

    /// Draws a number or a code, as `text`. The call's second argument holds the template's.
    pub fn next_no<T>(&mut self, call: &Call<T>) -> Result<Datum> {
        // Bad arguments are refused before a number is spent on them.
        self.prepare_draft(call)?;
        loop {
            let position = match self.try_next_position() {
                Ok(position) => position,
                Err(miss) => self.draw(miss, Demand::ONE, |handle| handle.prepare_draft(call))?,
            };
            match (&self.tag.layout, &mut self.draft) {
                (Layout::Format(template), Some((_, draft))) => {
                    return Ok(value::text_datum(&[&value::encode(template.render(draft, position, self.node))]));
                }
                (Layout::Code(code), _) => {
                    if let Some(code) = code.code(position) {
                        return Ok(value::text_datum(&[code.as_bytes()]));
                    }
                }
                _ => return Err(self.tag.wrong_kind("leaf_next_no")),
            }
        }
    }

    #[inline]
    fn try_next_position(&mut self) -> std::result::Result<Position, Miss> {
        if !self.tag.layout.follows_clock() {
            return self.count();
        }
        let now = self.now()?;
        let bounds = match self.second {
            Some((second, bounds)) if second == now.unix_second() => bounds,
            _ => {
                let bounds = self.tag.layout.bounds(self.tag.moment(now)).map_err(|_| Miss::default())?;
                self.second = Some((now.unix_second(), bounds));
                if bounds.horizon > 0 {
                    // The period is about to end. Under the lock, we will ask for the next.
                    return Err(Miss::default());
                }
                bounds
            }
        };
        self.count_within(&bounds)
    }

    #[inline]
    fn prepare_draft<T>(&mut self, call: &Call<T>) -> Result<()> {
        let stored = call.bytes(1).unwrap_or_default();
        if self.draft.as_ref().is_some_and(|(drafted, _)| drafted == stored) {
            return Ok(());
        }
        let args = call.arg(1).map_or(Some(Vec::new()), |Texts(args)| args.into_iter().collect());
        let args: Vec<String> = Invalid::unless_given("an argument", args).of(self.tag.name())?;
        let draft = match &self.tag.layout {
            Layout::Format(template) => template.draft(&self.tag.datacenter().of(self.tag.name())?, &args),
            Layout::Code(_) if args.is_empty() => Ok(Draft::default()),
            Layout::Code(_) => Err(Invalid::new("a code takes no arguments")),
            _ => return Err(self.tag.wrong_kind("leaf_next_no")),
        };
        self.draft = Some((stored.to_vec(), draft.of(self.tag.name())?));
        Ok(())
    }
}
