//! Numbers with one counter for each key and period. The caller keeps the counters.

use super::calendar::{Calendar, Unit};
use super::pattern::{Fault, MAX_KEY_CHARACTERS, MAX_SERIAL_DIGITS, Part, Pattern};
use super::{Draft, patterns_of, read};
use crate::Invalid;
use crate::kinds::{Decoded, IssuedAt, Spec};
use crate::time::{Day, LocalTime};

const RESTARTS: [(&str, Option<Unit>); 6] = [
    ("never", None),
    ("year", Some(Unit::Year)),
    ("quarter", Some(Unit::Quarter)),
    ("month", Some(Unit::Month)),
    ("week", Some(Unit::Week)),
    ("day", Some(Unit::Day)),
];

pub struct Series {
    /// The template in use comes first. A series of plain numbers has none.
    pub(super) patterns: Vec<Pattern>,
    start: i64,
    greatest: i64,
    restart: Option<Calendar>,
}

impl Series {
    pub(in crate::kinds) fn new(spec: &Spec) -> Result<Self, Invalid> {
        Invalid::unless_within("year_starts", spec.year_starts, 1..=12)?;
        let is_plain = spec.template.is_none() && spec.past_templates.is_empty();
        let patterns = if is_plain { Vec::new() } else { patterns_of(spec)? };
        let pattern = patterns.first();
        if pattern.is_some_and(|pattern| pattern.has(|part| matches!(part, Part::Dc(_) | Part::Node(_)))) {
            return Err(Invalid::new("a series counts in one database, so it has no {dc:N} or {node:N}")
                .hint("Use {key} or {arg} instead."));
        }
        let restart = restart_of(pattern, spec.restart.as_deref())?;
        for past in &patterns {
            if restart_of(Some(past), Some(name_of(restart)))? != restart {
                return Err(Invalid::new("the serial would restart at other times, so the count cannot be kept")
                    .hint("Keep to ISO years, or to the calendar's, as before."));
            }
        }
        let digits = pattern.map(|pattern| if pattern.grows { MAX_SERIAL_DIGITS } else { pattern.digits });
        let greatest = digits.map_or(i64::MAX, |digits| 10i64.pow(digits as u32) - 1);
        Ok(Self { start: Invalid::unless_within("start", spec.start, 1..=greatest)?, greatest, restart, patterns })
    }

    /// How many arguments a number takes.
    pub fn arguments(&self) -> usize {
        self.patterns.first().map_or(0, Pattern::arguments)
    }

    /// The first serial of each counter.
    pub const fn start(&self) -> i64 {
        self.start
    }

    /// The last serial that a counter can give.
    pub const fn greatest_serial(&self) -> i64 {
        self.greatest
    }

    /// The unit that it restarts by, as the `restart` argument names it.
    pub fn restart(&self) -> &'static str {
        name_of(self.restart)
    }

    /// Whether its numbers depend on a time.
    pub fn is_dated(&self) -> bool {
        self.patterns.first().is_some_and(|pattern| pattern.date.is_some())
    }

    pub(in crate::kinds) fn length(&self) -> Option<usize> {
        self.patterns.first().map(Pattern::shortest)
    }

    /// The first day of the period of `at`, or `None` if the series never restarts. Refuses a time
    /// that the template cannot show.
    #[inline]
    pub fn period_at(&self, at: LocalTime) -> Result<Option<Day>, Invalid> {
        if let Some(date) = self.patterns.first().and_then(|pattern| pattern.date.as_ref()) {
            date.admit(at)?;
        }
        Ok(self.period_of(at))
    }

    fn period_of(&self, at: LocalTime) -> Option<Day> {
        self.restart.map(|calendar| Day::of(calendar.start_of(calendar.period_at(at))))
    }

    /// Refuses a key that no series takes.
    #[inline]
    pub fn check_key(key: &str) -> Result<(), Invalid> {
        let is_long = key.len() > MAX_KEY_CHARACTERS && key.chars().nth(MAX_KEY_CHARACTERS).is_some();
        if is_long { Err(Fault::Width(0..=MAX_KEY_CHARACTERS).of("the key")) } else { Ok(()) }
    }

    /// Writes a key and arguments into `draft`, unless the template cannot show them. Call it before a
    /// counter moves, also if there is no template.
    pub fn redraft(&self, draft: &mut Draft, key: &str, args: &[impl AsRef<str>]) -> Result<(), Invalid> {
        match self.patterns.first() {
            Some(pattern) => pattern.draft(draft, "", key, args),
            None if args.is_empty() => Ok(()),
            None => Err(Invalid::new("a series with no template takes no arguments")),
        }
    }

    /// The number, in UTF-8. `None` if there is no template, or it cannot show `at` or `serial`.
    #[inline]
    pub fn render<'d>(&self, draft: &'d mut Draft, at: LocalTime, serial: i64) -> Option<&'d [u8]> {
        let pattern = self.patterns.first().filter(|_| (1..=self.greatest).contains(&serial))?;
        let period = match &pattern.date {
            Some(date) if date.calendar.unit > Unit::Day => date.admit(at).ok()?.0,
            Some(date) => date.admit(at).ok()?.0.div_euclid(Day::SECONDS),
            None => 0,
        };
        Some(pattern.render(draft, period, || Some(at), 0, serial.cast_unsigned()))
    }

    /// Reads a number of this template or an earlier one, as people type and paste it. The serial
    /// may lie below `start`, as that of an imported row does.
    pub fn read<'a>(&self, typed: &'a str) -> Option<Decoded<'a>> {
        read::read(&self.patterns, typed, |_, decoded| {
            decoded.period = match decoded.issued_at {
                Some(IssuedAt::Local(time)) => self.period_of(time),
                _ => None,
            };
            (decoded.serial > 0).then_some(())
        })
    }
}

fn name_of(restart: Option<Calendar>) -> &'static str {
    let unit = restart.map(|calendar| calendar.unit.max(Unit::Year));
    RESTARTS.into_iter().find(|&(_, known)| known == unit).map_or("never", |(name, _)| name)
}

/// The periods that `name` means. A number must show which one it is from, or it would repeat.
fn restart_of(pattern: Option<&Pattern>, name: Option<&str>) -> Result<Option<Calendar>, Invalid> {
    let shown = pattern.and_then(|pattern| pattern.date.as_ref()).map(|date| date.calendar);
    let Some(name) = name else {
        return Ok(shown.map(|shown| Calendar { unit: shown.unit.min(Unit::Day), ..shown }));
    };
    let Some((name, unit)) = RESTARTS.into_iter().find(|(known, _)| *known == name) else {
        return Err(Invalid::new("restart is not a known unit")
            .hint("Write 'never', 'year', 'quarter', 'month', 'week' or 'day'."));
    };
    let Some(unit) = unit else { return Ok(None) };
    let told = shown.and_then(|shown| match (shown.unit, unit) {
        (Unit::IsoYear | Unit::Week, Unit::Year) => Some(Calendar { unit: Unit::IsoYear, ..shown }),
        // Weeks straddle quarters and months.
        (Unit::Week, Unit::Quarter | Unit::Month) => None,
        _ => (unit <= shown.unit).then_some(Calendar { unit, ..shown }),
    });
    told.map(Some).ok_or_else(|| {
        let example = match unit {
            Unit::Year => "{yyyy}",
            Unit::Quarter => "{yyyy}Q{Q}",
            Unit::Month => "{yyyyMM}",
            Unit::Week => "{IYYY}W{IW}",
            _ => "{yyyyMMdd}",
        };
        Invalid::new(format!("its numbers would repeat, because they restart each {name} and do not show which"))
            .hint(format!("Use a template with a date such as {example}, or restart less often."))
    })
}
