//! A template on the segment engine.
//!
//! Serials run from 1 to `10^N - 1`, so a period has that many positions:
//! `position = period * (10^N - 1) + serial`. For a serial that grows, N is the most that fits.

use super::calendar::{Calendar, Unit};
use super::pattern::{MAX_SERIAL_DIGITS, Part, Pattern};
use super::{Draft, patterns_of, read};
use crate::Invalid;
use crate::engine::{Bounds, Node, Position, Rhythm};
use crate::kinds::{Decoded, IssuedAt, LAST_POSITION, OffClock, Permutation, Spec};
use crate::time::{Day, LocalTime};

/// The smallest `{seq:N}` that can be scrambled.
const MIN_SCRAMBLED_DIGITS: usize = 6;
/// 2100-01-01. Positions must last until then.
const CENTURY: LocalTime = Day(36_525).midnight();

pub struct Template {
    /// The template in use comes first.
    pub(super) patterns: Vec<Pattern>,
    /// One for each pattern, if the tag is scrambled.
    permutations: Vec<Permutation<8>>,
    /// How many positions a period has, and how many periods there are.
    size: u64,
    periods: u64,
    calendar: Option<Calendar>,
}

impl Template {
    pub(in crate::kinds) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let patterns = patterns_of(spec)?;
        let pattern = &patterns[0];
        if pattern.has(|part| *part == Part::Key) {
            return Err(Invalid::new("only a series has a {key}")
                .hint("Use leaf_create_series for a counter for each key, or {arg} for one counter."));
        }
        let calendar_of = |pattern: &Pattern| pattern.date.as_ref().map(|date| date.calendar);
        let calendar = calendar_of(pattern);
        if patterns.iter().any(|past| calendar_of(past) != calendar) {
            return Err(Invalid::new("the serial would restart at other times, so the count cannot be kept")
                .hint("Keep the finest unit of the date as it is, and change only text and widths."));
        }
        let periods_until = |end| calendar.map_or(1, |calendar| calendar.period_at(end).unsigned_abs());
        let widest = ((LAST_POSITION / periods_until(CENTURY)).ilog10() as usize).min(MAX_SERIAL_DIGITS);
        if pattern.digits > widest {
            return Err(Invalid::new("the date and {seq:N} together would overflow the 63-bit counter")
                .hint(format!("Use {{seq:{widest}}} or narrower with this date.")));
        }
        let size = 10u64.pow(if pattern.grows { widest } else { pattern.digits } as u32) - 1;
        Invalid::unless_within("start", spec.start, 1..=size)?;
        let periods = pattern.date.as_ref().map_or(1, |date| periods_until(date.times.end)).min(LAST_POSITION / size);
        let scrambled = patterns.iter().filter(|_| spec.scramble);
        let permutations = scrambled.map(|pattern| permutation_for(pattern, spec)).collect::<Result<_, _>>()?;
        Ok(Self { patterns, permutations, size, periods, calendar })
    }

    pub const fn is_dated(&self) -> bool {
        self.calendar.is_some()
    }

    pub(in crate::kinds) fn nodes(&self) -> Option<u32> {
        self.patterns[0].node_digits().map(|digits| 10u32.pow(digits as u32))
    }

    pub(in crate::kinds) fn length(&self) -> usize {
        self.patterns[0].shortest()
    }

    /// How many characters its `{dc:N}` has.
    pub fn dc_width(&self) -> Option<usize> {
        self.patterns[0].dc_width()
    }

    pub fn bounds(&self, now: LocalTime) -> Result<Bounds, OffClock> {
        let Some(calendar) = self.calendar else { return Ok(Bounds::up_to(self.size)) };
        let floor_at = |time| self.period_at(time).map(|period| period * self.size + 1);
        let floor = floor_at(now)?;
        let (rhythm, horizon) = if calendar.unit == Unit::Second {
            (Rhythm::Paced { per_second: self.size }, None)
        } else {
            (Rhythm::Periodic { size: self.size }, floor_at(LocalTime(now.0 + 1)).ok().filter(|&next| next > floor))
        };
        Ok(Bounds { floor, carry: 0, horizon: horizon.unwrap_or(0), ceiling: self.periods * self.size, rhythm })
    }

    fn period_at(&self, time: LocalTime) -> Result<u64, OffClock> {
        let Some(date) = &self.patterns[0].date else { return Ok(0) };
        let period = u64::try_from(date.calendar.period_at(date.admit(time)?)).map_err(|_| OffClock::Early)?;
        if period < self.periods { Ok(period) } else { Err(OffClock::Late) }
    }

    #[inline]
    const fn period(&self, position: Position) -> u64 {
        position.saturating_sub(1) / self.size
    }

    #[inline]
    pub const fn serial(&self, position: Position) -> u64 {
        position - self.period(position) * self.size
    }

    /// When the period of `position` starts.
    pub fn time_of(&self, position: Position) -> Option<LocalTime> {
        Some(self.calendar?.start_of(self.period(position).min(self.periods).cast_signed()))
    }

    /// The position of `serial` in the period of `now`. Serial 0 stands just before the period.
    pub(in crate::kinds) fn position_at(&self, now: LocalTime, serial: u64) -> Result<Position, Invalid> {
        Ok(self.period_at(now)? * self.size + serial)
    }

    /// The position after which the serials of the period of `now` exceed `past`.
    pub(in crate::kinds) fn position_past(&self, now: LocalTime, past: i64) -> Result<Position, Invalid> {
        if !self.permutations.is_empty() {
            return Err(Invalid::new("its serials are scrambled, so they have no order to advance in")
                .hint("To keep clear of other numbers, change its text with leaf_set_template."));
        }
        self.position_at(now, Invalid::unless_within("past", past.max(0), 0..=self.size)?)
    }

    /// The position that stands for the same period and serial as `position` did under `old`.
    pub(super) fn carry_over(&self, old: &Self, position: Position, now: LocalTime) -> Result<Position, Invalid> {
        let (period, serial) = (old.period(position), old.serial(position));
        if period >= self.periods {
            return Err(OffClock::Late.into());
        }
        // A period that is over needs no more room. If it was full it stays full: a still earlier
        // template may have counted further in it, and the clock may step back.
        if period < self.period_at(now)? && serial >= old.size.min(self.size) {
            return Ok((period + 1) * self.size);
        }
        if serial > self.size {
            return Err(Invalid::new(format!("the count has reached {serial}, which the new serial cannot show"))
                .hint(format!("Use {{seq:{}}} or wider.", serial.ilog10() + 1)));
        }
        Ok(period * self.size + serial)
    }

    /// The last position of the period that `position` is in under `other`.
    pub(super) fn end_of_period(&self, other: &Self, position: Position) -> Position {
        (other.period(position) + 1).min(self.periods) * self.size
    }

    /// Checks arguments, and writes them into `draft`. `dc` must have the width of `{dc:N}`.
    pub fn redraft(&self, draft: &mut Draft, dc: &str, args: &[impl AsRef<str>]) -> Result<(), Invalid> {
        self.patterns[0].draft(draft, dc, "", args)
    }

    /// The number at `position`, in UTF-8. `draft` must be this template's.
    #[inline]
    pub fn render<'d>(&self, draft: &'d mut Draft, position: Position, node: Node) -> &'d [u8] {
        let (period, serial) = (self.period(position), self.serial(position));
        // Each period has a shuffle of its own.
        let shown = self.permutations.first().map_or(serial, |shuffle| {
            shuffle.join(shuffle.scramble_ahead(&mut draft.ahead, period.to_be_bytes(), serial)) as u64
        });
        self.patterns[0].render(draft, period.cast_signed(), || self.time_of(position), node, shown)
    }

    /// Reads a number of this template or an earlier one, as people type and paste it.
    pub fn read<'a>(&self, typed: &'a str) -> Option<Decoded<'a>> {
        read::read(&self.patterns, typed, |index, decoded| {
            let period = match decoded.issued_at {
                Some(IssuedAt::Local(time)) => self.period_at(time).ok()?,
                _ => 0,
            };
            let shown = decoded.serial.cast_unsigned();
            let serial =
                self.permutations.get(index).map_or(shown, |shuffle| shuffle.unscramble(period.to_be_bytes(), shown));
            // An earlier, wider template may have counted beyond this one, but only in a period that is over.
            let fits = serial <= self.size || index > 0 && self.is_dated();
            (decoded.position, decoded.serial) = (period * self.size + serial.min(self.size), serial.cast_signed());
            (serial > 0 && fits).then_some(())
        })
    }
}

fn permutation_for(pattern: &Pattern, spec: &Spec) -> Result<Permutation<8>, Invalid> {
    if pattern.grows || pattern.digits < MIN_SCRAMBLED_DIGITS {
        let reason = if pattern.grows {
            "a serial that grows cannot be scrambled".to_owned()
        } else {
            format!("{{seq:{}}} is too short to scramble", pattern.digits)
        };
        return Err(Invalid::new(reason).hint(format!("Use {{seq:{MIN_SCRAMBLED_DIGITS}}} or wider.")));
    }
    Permutation::new(spec.key.as_deref(), 10, pattern.digits as u8)
}
