//! The wall clock, and PostgreSQL's time zones.

use std::ffi::CStr;
use std::ptr::NonNull;

use leaf_core::Invalid;
use leaf_core::time::{LocalTime, Timestamp};
use pgrx::pg_sys;

use super::{Local, value};

unsafe extern "C-unwind" {
    // Declared again to skip pgrx's guard. It cannot fail.
    safe fn GetCurrentTimestamp() -> i64;
}

#[inline(always)]
pub fn now() -> Timestamp {
    Timestamp(GetCurrentTimestamp())
}

const UTC: &str = "UTC";

/// PostgreSQL keeps a loaded zone for the life of the process. The default, UTC, is `None`: loading
/// it would cost each new connection a search of the zone files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zone(Option<NonNull<pg_sys::pg_tz>>);

impl Zone {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        const HINT: &str = "Use a name from pg_timezone_names, such as 'UTC' or 'Asia/Shanghai'.";
        if name.eq_ignore_ascii_case(UTC) {
            return Ok(Self(None));
        }
        let shown: String = name.chars().take(64).collect();
        // PostgreSQL would take "+08:00" and "UTC+8" the POSIX way, as west of Greenwich.
        let is_offset = !name.contains('/') && name.ends_with(|last: char| last.is_ascii_digit());
        if is_offset {
            return Err(
                Invalid::new(format!("time zone \"{shown}\" is ambiguous: it could be east or west of UTC")).hint(HINT)
            );
        }
        // SAFETY: the name is a C string.
        let zone = NonNull::new(unsafe { pg_sys::pg_tzset(value::c_string(name).as_ptr()) });
        zone.map(|zone| Self(Some(zone)))
            .ok_or_else(|| Invalid::new(format!("time zone \"{shown}\" is not known")).hint(HINT))
    }

    /// The name, in the case that the zone database has it.
    pub fn name(self) -> String {
        let Some(zone) = self.0 else { return UTC.to_owned() };
        // SAFETY: a zone's name is a C string.
        unsafe { CStr::from_ptr(pg_sys::pg_get_timezone_name(zone.as_ptr())) }.to_string_lossy().into_owned()
    }

    pub fn local(self, at: Timestamp) -> LocalTime {
        // SAFETY: the result is null or points to a static buffer, which we read at once.
        let fields = self.0.and_then(|zone| unsafe { pg_sys::pg_localtime(&at.unix_second(), zone.as_ptr()).as_ref() });
        at.local(fields.map_or(0, |fields| fields.tm_gmtoff))
    }

    /// The latest time that a clock here has shown by `at`. In the hour that comes twice, that is the first one's end.
    pub fn latest_local(self, at: Timestamp) -> LocalTime {
        const MINUTE: i64 = 60_000_000;
        // Offsets change only on the minute, and by two hours at most.
        let ends_of_minutes = (0..120).map(|back| Timestamp((at.0.div_euclid(MINUTE) - back) * MINUTE - 1));
        ends_of_minutes.map(|end| self.local(end)).fold(self.local(at), LocalTime::max)
    }

    /// When a clock here shows `time`. Of two such instants it is the later, as in SQL.
    pub fn instant(self, time: LocalTime) -> Timestamp {
        // Offsets change only on the minute, and neighbouring rows often share one.
        static LAST: Local<Option<((Zone, i64), i64)>> = Local::new(None);
        let (minute, mut last) = ((self, time.0.div_euclid(60)), LAST.borrow_mut());
        let known = last.filter(|&(known, _)| known == minute);
        time.instant(last.insert(known.unwrap_or_else(|| (minute, self.offset_at(time)))).1)
    }

    fn offset_at(self, time: LocalTime) -> i64 {
        let Some(zone) = self.0 else { return 0 };
        let (mut fields, mut fraction) = (pg_sys::pg_tm::default(), 0);
        // SAFETY: with no zone to apply, `timestamp2tm` only splits the value into `fields`.
        let seconds_west = unsafe {
            let (no_offset, no_name, no_zone) = (std::ptr::null_mut(), std::ptr::null_mut(), std::ptr::null_mut());
            pg_sys::timestamp2tm(time.instant(0).0, no_offset, &mut fields, &mut fraction, no_name, no_zone);
            pg_sys::DetermineTimeZoneOffset(&mut fields, zone.as_ptr())
        };
        -i64::from(seconds_west)
    }
}
