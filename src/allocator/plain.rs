//! Drawing from a plain tag that follows a sequence, or has a cache.

use leaf_core::engine::{Bounds, Miss, Position, Window};

use super::source::Source;
use super::{DrawRequest, Handle, require_writable};
use crate::change::Followed;
use crate::error::Result;
use crate::pg::sequence;
use crate::private;
use crate::shared::SlotRef;

impl Handle {
    /// Draws a position if that takes no lock. It neither panics nor calls into PostgreSQL.
    #[inline(always)]
    pub(super) fn try_indirect(&mut self) -> std::result::Result<Position, Miss> {
        match &self.source {
            Source::Following(_, Some(watch)) if watch.is_unchanged() => {}
            Source::Slot => {}
            _ => return Err(Miss::default()),
        }
        if self.cache.size == 1 {
            return self.count();
        }
        if self.cache.positions.is_empty() {
            let (cursor, size) = (self.slot.as_ref().ok_or_else(Miss::default)?.cursor(), self.cache.size);
            let first = cursor.draw_within(self.window, &Bounds::up_to(Position::MAX), size)?;
            self.cache.positions = first..first + size;
        }
        self.cache.positions.next().ok_or_else(Miss::default)
    }

    /// Draws an ID with `nextval`, if that is where this handle's come from.
    pub(super) fn next_native(&mut self) -> Result<Option<i64>> {
        match self.source {
            Source::Slot | Source::Following(..) => Ok(None),
            Source::Unfollowable(oid) | Source::Rewritten { sequence: oid, is_prepared: true } => {
                Ok(Some(sequence::nextval(oid)))
            }
            Source::Rewritten { sequence, is_prepared: false } => {
                require_writable(self.tag.name())?;
                private::leave_to_nextval(sequence)?;
                self.source = Source::Rewritten { sequence, is_prepared: true };
                self.next_native()
            }
        }
    }

    /// Looks at the page of the sequence that the tag follows, and takes its layout from there. Returns
    /// the value of position 1, unless the slot has reserved nothing since someone else changed the page.
    pub(super) fn follow(&mut self, slot: SlotRef) -> Result<Option<i64>> {
        let Source::Following(oid, _) = self.source else { return Ok(None) };
        self.source = Source::Following(oid, None);
        let Some(followed) = Followed::wait(Some(oid)) else { return Ok(None) };
        let (watch, start) = followed.observe(&mut self.tag, Some(slot), |page, start| (page.watch(), start))?;
        // Our own slot's reservations move the page too, and only they leave its generation as it is.
        let generation = slot.lock().map(|state| state.slot.generation());
        if std::mem::replace(&mut self.generation, generation) != generation {
            (self.window, self.cache.positions) = (Window::default(), 0..0);
        }
        self.source = Source::Following(oid, start.map(|_| watch));
        Ok(start)
    }

    /// What to ask for, to draw the first of `batch` values. A cache takes as much as it holds, if that fits.
    pub(super) fn request_for(&self, batch: u64) -> DrawRequest {
        let lease = self.tag.stock().map_or(u64::MAX, |stock| stock.latest_size().max(1));
        DrawRequest { batch, up_to: self.cache.size.min(lease), ..DrawRequest::ONE }
    }
}
