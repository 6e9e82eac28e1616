//! A template's date: its fields, and the periods that they number.
//!
//! Periods number the local calendar, and nothing here knows a zone. The hour that comes twice in
//! autumn is therefore just a clock that stepped back.

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

use crate::Invalid;
use crate::kinds::OffClock;
use crate::time::LocalTime;

/// Period 0 starts with this year, and `yy` counts from it.
const FIRST_YEAR: u32 = 2000;

/// From coarse to fine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Field {
    pub spelling: &'static str,
    pub unit: Unit,
}

pub(super) const FIELDS: [Field; 7] = [
    Field { spelling: "yyyy", unit: Unit::Year },
    Field { spelling: "yy", unit: Unit::Year },
    Field { spelling: "MM", unit: Unit::Month },
    Field { spelling: "dd", unit: Unit::Day },
    Field { spelling: "HH", unit: Unit::Hour },
    Field { spelling: "mm", unit: Unit::Minute },
    Field { spelling: "ss", unit: Unit::Second },
];

impl Field {
    pub(super) const fn width(self) -> usize {
        self.spelling.len()
    }

    pub(super) const fn is_short_year(self) -> bool {
        matches!(self.unit, Unit::Year) && self.width() == 2
    }

    pub(super) fn shown_in(self, date: Date) -> u32 {
        let value = date.0[self.unit as usize];
        if self.is_short_year() { value % 100 } else { value }
    }

    pub(super) fn set_in(self, date: &mut Date, shown: u32) {
        date.0[self.unit as usize] = if self.is_short_year() { FIRST_YEAR + shown } else { shown };
    }
}

/// A value for each [`Unit`], which may not make a real date.
#[derive(Debug, Clone, Copy)]
pub(super) struct Date([u32; 6]);

impl Date {
    pub(super) const FIRST: Self = Self::new_year(FIRST_YEAR);

    const fn new_year(year: u32) -> Self {
        Self([year, 1, 1, 0, 0, 0])
    }

    pub(super) fn at(time: LocalTime) -> Self {
        let civil = time.civil().unwrap_or(NaiveDateTime::MAX);
        Self([civil.year_ce().1, civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()])
    }

    pub(super) fn time(self) -> Option<LocalTime> {
        let [year, month, day, hour, minute, second] = self.0;
        let day = NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?;
        Some(LocalTime::from_civil(day.and_hms_opt(hour, minute, second)?))
    }
}

/// Numbers the periods of one unit, for as long as the date can tell them apart.
#[derive(Debug, Clone, Copy)]
pub(super) struct Calendar {
    unit: Unit,
    periods: u64,
}

impl Calendar {
    pub(super) fn new(unit: Unit, short_year: bool) -> Self {
        let end = Date::new_year(if short_year { FIRST_YEAR + 100 } else { 10_000 });
        Self { unit, periods: end.time().map_or(0, |end| Self::count(unit, end)) }
    }

    /// Ends the calendar where periods of `size` positions would overflow. It must last a century.
    pub(super) fn fitted(self, size: u64) -> Result<Self, Invalid> {
        let fitting = i64::MAX.cast_unsigned() / size;
        let century = Self::new(self.unit, true).periods;
        if fitting < century {
            let digits = (i64::MAX.cast_unsigned() / century).ilog10();
            return Err(Invalid::new("the date and {seq:N} together would overflow the 63-bit counter")
                .hint(format!("Use {{seq:{digits}}} or narrower with this date.")));
        }
        Ok(Self { periods: self.periods.min(fitting), ..self })
    }

    pub(super) const fn periods(self) -> u64 {
        self.periods
    }

    pub(super) fn counts_seconds(self) -> bool {
        self.unit == Unit::Second
    }

    pub(super) fn period_at(self, time: LocalTime) -> Result<u64, OffClock> {
        if time.0 < 0 {
            return Err(OffClock::Early);
        }
        Some(Self::count(self.unit, time)).filter(|&period| period < self.periods).ok_or(OffClock::Late)
    }

    pub(super) fn start_of(self, period: u64) -> LocalTime {
        let period = period.min(self.periods);
        match Span::of(self.unit) {
            Span::Seconds(seconds) => LocalTime((period * seconds).cast_signed()),
            Span::Months(months) => {
                let months = (period * months) as u32;
                Date([FIRST_YEAR + months / 12, months % 12 + 1, 1, 0, 0, 0]).time().unwrap_or(LocalTime(0))
            }
        }
    }

    /// How many whole units lie between the first year's start and `time`, which is not before it.
    fn count(unit: Unit, time: LocalTime) -> u64 {
        match Span::of(unit) {
            Span::Seconds(seconds) => time.0.cast_unsigned() / seconds,
            Span::Months(months) => {
                let Date([year, month, ..]) = Date::at(time);
                u64::from((year - FIRST_YEAR) * 12 + month - 1) / months
            }
        }
    }
}

enum Span {
    Months(u64),
    Seconds(u64),
}

impl Span {
    const fn of(unit: Unit) -> Self {
        match unit {
            Unit::Year => Self::Months(12),
            Unit::Month => Self::Months(1),
            Unit::Day => Self::Seconds(86_400),
            Unit::Hour => Self::Seconds(3600),
            Unit::Minute => Self::Seconds(60),
            Unit::Second => Self::Seconds(1),
        }
    }
}
