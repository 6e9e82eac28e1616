//! The seal, which spares a planned move the skip that a copy makes.

use super::follow::raise_counter;
use super::{Locked, leap};
use crate::catalog::{Provenance, Stamp};
use crate::error::Result;
use crate::pg::zone;

/// How long a move may take: a weekend.
const SEAL_SECONDS: f64 = 3.0 * 86_400.0;

impl Locked<'_> {
    /// Hands back what is unused, and stops all drawing. A skip that is due is made first, or lifting
    /// the seal would lose it.
    pub fn seal(mut self, stamp: &Stamp) -> Result<()> {
        if stamp.judge(self.tag.row.stamp.as_deref()) != Provenance::Sealed {
            self.skip_if_copy(stamp)?;
            self.slot().map(|slot| self.lower_to_drawn(slot)).transpose()?;
            raise_counter(self.followed.as_ref(), &mut self.tag, None, i64::MIN)?;
            let (reserved, now) = (self.tag.reserved(), zone::now());
            leap::note(&mut self.tag, reserved, now);
            self.tag.row.update_time = Some(now);
            self.restamp(Stamp::SEALED.to_owned());
        }
        Ok(())
    }

    /// Lifts a seal. An old one is more likely a backup's than a move's, and its source has gone on since.
    pub fn unseal(self, stamp: &Stamp, is_forced: bool) {
        if stamp.judge(self.tag.row.stamp.as_deref()) == Provenance::Sealed {
            let is_fresh = is_forced || self.tag.row.age_at(zone::now()) < SEAL_SECONDS;
            self.restamp(if is_fresh { stamp.text() } else { Stamp::COPY.to_owned() });
        }
    }
}
