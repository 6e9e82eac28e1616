//! Business numbers such as `ORD{dc:2}{yyMMddHHmmss}{seq:6}`.
//!
//! Serials run from 1 to `10^N - 1`, so a period has that many positions:
//! `position = period * (10^N - 1) + serial`. Every field has a fixed width, and so no two
//! positions look alike.

mod date;
mod draft;
mod parse;
mod read;

pub use draft::Draft;
pub use read::Reading;

use self::date::{Calendar, Field};
use super::{OffClock, Permutation, Spec};
use crate::Invalid;
use crate::engine::{Bounds, Position, Rhythm};
use crate::time::LocalTime;

/// The smallest `{seq:N}` that can be scrambled.
const MIN_SCRAMBLED_DIGITS: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Literal(String),
    Date(Field),
    Seq(usize),
    Dc(usize),
    Node(usize),
    Arg(usize),
}

impl Part {
    /// In characters.
    fn width(&self) -> usize {
        match self {
            Self::Literal(text) => text.chars().count(),
            Self::Date(field) => field.width(),
            Self::Seq(width) | Self::Dc(width) | Self::Node(width) | Self::Arg(width) => *width,
        }
    }
}

pub struct Template {
    parts: Vec<Part>,
    /// How many positions a period has.
    size: u64,
    calendar: Option<Calendar>,
    permutation: Option<Permutation<8>>,
}

impl Template {
    pub(super) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let parse::Parsed { parts, digits, calendar } =
            parse::parse(Invalid::unless_given("template", spec.template.as_deref())?)?;
        let size = 10u64.pow(digits as u32) - 1;
        Invalid::unless_within("start", spec.start, 1..=size)?;
        if calendar.is_some() {
            Invalid::unless_given("time_zone", spec.time_zone.as_ref())?;
        }
        if spec.scramble && digits < MIN_SCRAMBLED_DIGITS {
            return Err(Invalid::new(format!("{{seq:{digits}}} is too short to scramble"))
                .hint(format!("Use {{seq:{MIN_SCRAMBLED_DIGITS}}} or wider.")));
        }
        let permutation = spec.scramble.then(|| Permutation::new(spec.key.as_deref(), 10, digits as u8));
        let calendar = calendar.map(|calendar| calendar.fitted(size)).transpose()?;
        Ok(Self { parts, size, calendar, permutation: permutation.transpose()? })
    }

    pub const fn is_dated(&self) -> bool {
        self.calendar.is_some()
    }

    pub(super) fn nodes(&self) -> Option<u32> {
        self.parts.iter().find_map(|part| match part {
            Part::Node(digits) => Some(10u32.pow(*digits as u32)),
            _ => None,
        })
    }

    pub(super) fn length(&self) -> usize {
        self.parts.iter().map(Part::width).sum()
    }

    /// How many characters its `{dc:N}` has.
    pub fn dc_width(&self) -> Option<usize> {
        self.parts.iter().find_map(|part| match part {
            Part::Dc(width) => Some(*width),
            _ => None,
        })
    }

    pub fn bounds(&self, now: LocalTime) -> Result<Bounds, OffClock> {
        let Some(calendar) = self.calendar else { return Ok(Bounds::up_to(self.size)) };
        let floor_at = |time| calendar.period_at(time).map(|period| period * self.size + 1);
        let floor = floor_at(now)?;
        let (rhythm, horizon) = if calendar.counts_seconds() {
            (Rhythm::Paced { per_second: self.size }, None)
        } else {
            (Rhythm::Periodic { size: self.size }, floor_at(LocalTime(now.0 + 1)).ok().filter(|&next| next > floor))
        };
        Ok(Bounds { floor, carry: 0, horizon: horizon.unwrap_or(0), ceiling: calendar.periods() * self.size, rhythm })
    }

    const fn period(&self, position: Position) -> u64 {
        position.saturating_sub(1) / self.size
    }

    pub const fn serial(&self, position: Position) -> u64 {
        position - self.period(position) * self.size
    }

    /// When the period of `position` starts.
    pub fn time_of(&self, position: Position) -> Option<LocalTime> {
        Some(self.calendar?.start_of(self.period(position)))
    }

    /// The number that stands for `serial`. Each period has a shuffle of its own.
    #[inline]
    fn shown(&self, period: u64, serial: u64) -> u64 {
        self.permutation.as_ref().map_or(serial, |shuffle| shuffle.scramble(period.to_be_bytes(), serial))
    }
}
