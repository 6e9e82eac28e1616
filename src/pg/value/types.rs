//! SQL types that pgrx does not convert as we need.

use std::borrow::Cow;
use std::ffi::CStr;

use leaf_core::time::{Day, Timestamp};
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{FromDatum, IntoDatum};

use super::{MAX_BYTES, decode, short_bytes, str_datum, texts};

/// `text`, in any database encoding. pgrx's own strings panic on what is not UTF-8.
#[derive(Debug, Clone)]
pub struct Text(pub String);

impl FromDatum for Text {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        // SAFETY: the caller vouches for the type, and the bytes are copied at once.
        (!is_null).then(|| Self(decode(unsafe { short_bytes(datum) }).into_owned()))
    }
}

impl IntoDatum for Text {
    fn into_datum(self) -> Option<Datum> {
        Some(str_datum(&self.0))
    }

    fn type_oid() -> Oid {
        pg_sys::TEXTOID
    }
}

/// `bytea`. A long one is an error.
pub struct ShortBytes(pub Vec<u8>);

impl FromDatum for ShortBytes {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        // SAFETY: the caller vouches for the type, and the bytes are copied at once.
        (!is_null).then(|| Self(unsafe { short_bytes(datum) }.to_vec()))
    }
}

/// `text` of any length, which is passed on and never read.
#[derive(Clone, Copy)]
pub struct LongText(Datum);

impl FromDatum for LongText {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        (!is_null).then_some(Self(datum))
    }
}

impl IntoDatum for LongText {
    fn into_datum(self) -> Option<Datum> {
        Some(self.0)
    }

    fn type_oid() -> Oid {
        pg_sys::TEXTOID
    }
}

/// `text[]`, without its nulls.
pub struct Texts(pub Vec<String>);

impl FromDatum for Texts {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        // SAFETY: the caller vouches for the type, and the elements are copied at once.
        (!is_null).then(|| Self(unsafe { texts(datum, 64 * MAX_BYTES) }.flatten().map(Cow::into_owned).collect()))
    }
}

impl IntoDatum for Texts {
    fn into_datum(self) -> Option<Datum> {
        self.0.into_iter().map(Text).collect::<Vec<_>>().into_datum()
    }

    fn type_oid() -> Oid {
        pg_sys::TEXTARRAYOID
    }
}

/// The parts of a qualified name.
pub(in crate::pg) fn parse_identifier(name: &str) -> Option<Texts> {
    // SAFETY: that function takes `text` and `boolean`, and returns `text[]`.
    unsafe { pgrx::direct_function_call(pg_sys::parse_ident, &[Some(str_datum(name)), true.into_datum()]) }
}

/// Reads text from a binary protocol message.
pub fn received(message: pgrx::Internal) -> String {
    // SAFETY: a receive function's argument is the `StringInfo` that `textrecv` expects.
    let text = unsafe { pgrx::direct_function_call::<Text>(pg_sys::textrecv, &[message.unwrap()]) };
    text.map(|text| text.0).unwrap_or_default()
}

/// `timestamptz`.
#[derive(Debug, Clone, Copy)]
pub struct At(pub Timestamp);

impl At {
    /// As the connection's settings print it.
    pub fn printed(self) -> String {
        // SAFETY: that function takes a `timestamptz`, and returns a C string.
        let text = unsafe { pgrx::direct_function_call::<&CStr>(pg_sys::timestamptz_out, &[self.into_datum()]) };
        text.unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl FromDatum for At {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        (!is_null).then(|| Self(Timestamp(datum.value() as i64)))
    }
}

impl IntoDatum for At {
    fn into_datum(self) -> Option<Datum> {
        Some(self.0.0.into())
    }

    fn type_oid() -> Oid {
        pg_sys::TIMESTAMPTZOID
    }
}

/// `date`. No day is stored as `-infinity`, since a primary key holds no null.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Period(pub i32);

impl Period {
    pub fn of(day: Option<Day>) -> Self {
        Self(day.map_or(i32::MIN, |day| day.0))
    }
}

impl FromDatum for Period {
    unsafe fn from_polymorphic_datum(datum: Datum, is_null: bool, _: Oid) -> Option<Self> {
        (!is_null).then(|| Self(datum.value() as i32))
    }
}

impl IntoDatum for Period {
    fn into_datum(self) -> Option<Datum> {
        Some(self.0.into())
    }

    fn type_oid() -> Oid {
        pg_sys::DATEOID
    }
}

/// The `int8range` `[start, end)`.
pub fn int8range(start: i64, end: i64) -> pgrx::datum::Range<i64> {
    (start..end).into()
}

/// Lets `#[pg_extern]` functions take these types.
macro_rules! take_as_datum {
    ($($name:ty),*) => {$(
        // SAFETY: the conversion is the type's own `FromDatum`.
        unsafe impl<'call> pgrx::callconv::ArgAbi<'call> for $name {
            unsafe fn unbox_arg_unchecked(arg: pgrx::callconv::Arg<'_, 'call>) -> Self {
                // SAFETY: the function's declaration vouches for the type.
                let value = unsafe { arg.unbox_arg_using_from_datum() };
                value.unwrap_or_else(|| unreachable!("only strict functions take arguments without `Option`"))
            }
        }
    )*};
}

/// Lets them take and return these types.
macro_rules! pass_as_datum {
    ($($name:ty),*) => {$(
        $crate::pg::value::take_as_datum!($name);

        // SAFETY: the conversion is the type's own `IntoDatum`.
        unsafe impl pgrx::callconv::BoxRet for $name {
            unsafe fn box_into<'call>(self, call: &mut pgrx::callconv::FcInfo<'call>) -> pgrx::datum::Datum<'call> {
                // SAFETY: the function's declaration vouches for the type.
                pgrx::IntoDatum::into_datum(self).map_or_else(|| unreachable!("none of these is ever null"), |datum| unsafe { call.return_raw_datum(datum) })
            }
        }
    )*};
}

/// The same for a type of ours that is stored as the text that its `stored` gives.
macro_rules! stored_like_text {
    ($name:ty) => {
        impl pgrx::IntoDatum for $name {
            fn into_datum(self) -> Option<Datum> {
                Some($crate::pg::value::str_datum(&self.stored()))
            }

            fn type_oid() -> Oid {
                pgrx::pg_sys::TEXTOID
            }

            fn is_compatible_with(other: Oid) -> bool {
                // SAFETY: any OID is a valid argument.
                unsafe { pgrx::pg_sys::get_typlen(other) == -1 }
            }
        }

        $crate::pg::value::pass_as_datum!($name);
    };
}
pub(in crate::pg) use {pass_as_datum, stored_like_text, take_as_datum};

pass_as_datum!(Text, At, Period);
take_as_datum!(LongText, ShortBytes);
