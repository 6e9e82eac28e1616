//! Values of the types that a series takes from users' columns and arguments, and gives back to them.

use std::borrow::Cow;
use std::ffi::CStr;

use leaf_core::time::{Day, LocalTime, Timestamp};
use pgrx::pg_sys::{self, Datum, Oid};

use super::value;

/// A column's or an argument's type.
#[derive(Clone, Copy)]
pub struct CellType {
    declared: Oid,
    modifier: i32,
    /// The type under any domains.
    base: Oid,
}

/// A point in time, as a user's value gives it.
#[derive(Clone, Copy)]
pub enum When {
    Instant(Timestamp),
    /// From a `date` or a `timestamp`, which belong to no zone.
    Local(LocalTime),
    Infinite,
}

/// A value that is not null, with its type.
#[derive(Clone, Copy)]
pub struct Cell(Datum, CellType);

impl CellType {
    pub(super) fn new(declared: Oid, modifier: i32) -> Self {
        let is_built_in = declared.to_u32() < pg_sys::FirstGenbkiObjectId;
        // SAFETY: an OID that is no type's is an ERROR.
        Self { declared, modifier, base: if is_built_in { declared } else { unsafe { pg_sys::getBaseType(declared) } } }
    }

    /// # Safety
    /// `datum` must be of this type, and outlive the cell.
    pub(super) const unsafe fn cell(self, datum: Datum) -> Cell {
        Cell(datum, self)
    }

    pub fn of_integer(self, number: i64) -> Cell {
        match self.declared {
            pg_sys::INT8OID => Cell(number.into(), self),
            pg_sys::INT4OID if let Ok(narrow) = i32::try_from(number) => Cell(narrow.into(), self),
            _ => self.of_text(itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    /// The value that UTF-8 `text` spells. One that does not fit the type, or its domain, is an ERROR.
    pub fn of_text(self, text: &[u8]) -> Cell {
        let text = value::encode(text);
        if self.declared == pg_sys::TEXTOID {
            return Cell(value::text_datum(&[&text]), self);
        }
        let (mut function, mut parameter, mut text) = (Oid::INVALID, Oid::INVALID, [&text[..], &[0]].concat());
        // SAFETY: the text is a C string, and the function is the type's own.
        unsafe {
            pg_sys::getTypeInputInfo(self.declared, &mut function, &mut parameter);
            Cell(pg_sys::OidInputFunctionCall(function, text.as_mut_ptr().cast(), parameter, self.modifier), self)
        }
    }
}

impl Cell {
    pub const fn datum(self) -> Datum {
        self.0
    }

    pub(super) const fn type_oid(self) -> Oid {
        self.1.declared
    }

    fn integer(self) -> Option<i64> {
        match self.1.base {
            pg_sys::INT8OID => Some(self.0.value() as i64),
            pg_sys::INT4OID => Some((self.0.value() as i32).into()),
            pg_sys::INT2OID => Some((self.0.value() as i16).into()),
            _ => None,
        }
    }

    /// What a cast to `text` gives. Long text is an error.
    pub fn text<'a>(self, digits: &'a mut itoa::Buffer) -> Cow<'a, str> {
        // SAFETY: the datum is of its type, and lives in the caller's memory context. So does the C string
        // that an output function returns.
        unsafe {
            match self.1.base {
                _ if let Some(number) = self.integer() => digits.format(number).into(),
                pg_sys::TEXTOID | pg_sys::VARCHAROID => value::decode(value::short_bytes(self.0)),
                pg_sys::BPCHAROID => value::decode(value::short_bytes(self.0)).trim_end_matches(' ').to_owned().into(),
                base => {
                    let mut function = Oid::INVALID;
                    pg_sys::getTypeOutputInfo(base, &mut function, &mut false);
                    value::decode(CStr::from_ptr(pg_sys::OidOutputFunctionCall(function, self.0)).to_bytes())
                }
            }
        }
    }

    /// Whether [`Cell::text`] takes it.
    pub fn is_short(self) -> bool {
        let is_text = matches!(self.1.base, pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::BPCHAROID);
        // SAFETY: the datum is of its type.
        !is_text || unsafe { value::bytes_within(self.0, value::MAX_BYTES) }.is_some()
    }

    pub fn has_text_of(self, other: Self) -> bool {
        self.0 == other.0 || self.text(&mut itoa::Buffer::new()) == other.text(&mut itoa::Buffer::new())
    }

    /// The time that it gives, if its type has one. Text with no time of day is a date.
    pub fn when(self) -> Option<When> {
        let (micros, days) = (Timestamp(self.0.value() as i64), self.0.value() as i32);
        Some(match self.1.base {
            pg_sys::DATEOID if days != i32::MIN && days != i32::MAX => When::Local(Day(days).midnight()),
            pg_sys::TIMESTAMPTZOID if micros.is_finite() => When::Instant(micros),
            pg_sys::TIMESTAMPOID if micros.is_finite() => When::Local(micros.local(0)),
            pg_sys::DATEOID | pg_sys::TIMESTAMPTZOID | pg_sys::TIMESTAMPOID => When::Infinite,
            pg_sys::TEXTOID => {
                let digits = &mut itoa::Buffer::new();
                let text = self.text(digits);
                // Some drivers send a date with their zone's offset.
                let before_zone = text.split('+').flat_map(|part| part.split(" -")).next()?;
                let has_time = before_zone.contains(':') || text.trim().eq_ignore_ascii_case("now");
                let read_as = CellType::new(if has_time { pg_sys::TIMESTAMPTZOID } else { pg_sys::DATEOID }, -1);
                read_as.of_text(text.as_bytes()).when()?
            }
            _ => return None,
        })
    }
}
