//! The bytes of variable-length values, in any database encoding and within limits on their size.

mod types;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

use pgrx::pg_sys::{self, Datum};
use pgrx::{PgSqlErrorCode, varlena};

pub use self::types::{At, LongText, Period, ShortBytes, Text, Texts, int8range, received};
pub(super) use self::types::{parse_identifier, pass_as_datum, stored_like_text, take_as_datum};

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;
/// The longest argument that is copied to Rust's heap, where a failed allocation would abort the
/// process, and so restart the server.
pub(super) const MAX_BYTES: usize = 64 * 1024;

unsafe extern "C-unwind" {
    // Declared again to skip pgrx's guard, which costs more than the call. It cannot fail.
    safe fn GetDatabaseEncoding() -> i32;
}

type Converter = unsafe fn(*const c_char, i32, i32) -> *mut c_char;

#[inline]
fn convert(bytes: &[u8], converter: Converter) -> Cow<'_, [u8]> {
    if GetDatabaseEncoding() == UTF8 || bytes.is_ascii() {
        return bytes.into();
    }
    // SAFETY: both converters read `len` bytes, and return either their input or a C string.
    unsafe {
        let converted = converter(bytes.as_ptr().cast(), bytes.len() as i32, UTF8);
        if ptr::eq(converted.cast(), bytes.as_ptr()) {
            bytes.into()
        } else {
            CStr::from_ptr(converted).to_bytes().to_vec().into()
        }
    }
}

#[cold]
pub(super) fn too_long(limit: usize) -> ! {
    pgrx::ereport!(
        ERROR,
        PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE,
        format!("a value is too long for leaf_id, which takes {limit} bytes at most")
    );
}

/// From the database's encoding. Long text is an error.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if bytes.len() > MAX_BYTES {
        too_long(MAX_BYTES);
    }
    match convert(bytes, pg_sys::pg_server_to_any) {
        Cow::Borrowed(utf8) => str::from_utf8(utf8).map_or_else(|_| String::from_utf8_lossy(utf8), Cow::from),
        Cow::Owned(utf8) => String::from_utf8_lossy(&utf8).into_owned().into(),
    }
}

/// From UTF-8 to the database's encoding.
#[inline]
pub fn encode(utf8: &[u8]) -> Cow<'_, [u8]> {
    convert(utf8, pg_sys::pg_any_to_server)
}

/// A message that is valid in the database's encoding. pgrx can only pass UTF-8 on, so in any other
/// database what is not ASCII is escaped.
pub fn printable(message: String) -> String {
    if GetDatabaseEncoding() == UTF8 {
        return message;
    }
    let escape =
        |character: char| if character.is_ascii() { character.into() } else { character.escape_unicode().to_string() };
    message.chars().map(escape).collect()
}

/// In the database's encoding. Text from SQL holds no NUL.
pub fn c_string(text: &str) -> CString {
    CString::new(encode(text.as_bytes())).unwrap_or_default()
}

/// The contents of a variable-length datum, unless it is compressed or out of line.
///
/// # Safety
/// `datum` must be of a variable-length type and outlive `'a`.
#[inline(always)]
pub(super) unsafe fn inline_bytes<'a>(datum: Datum) -> Option<&'a [u8]> {
    let value = datum.cast_mut_ptr::<pg_sys::varlena>();
    // SAFETY: the header says where the data starts and how long it is.
    unsafe {
        let plain = varlena::varatt_is_4b_u(value) || (varlena::varatt_is_1b(value) && !varlena::varatt_is_1b_e(value));
        plain.then(|| slice::from_raw_parts(varlena::vardata_any(value).cast(), varlena::varsize_any_exhdr(value)))
    }
}

/// The contents of a variable-length datum.
///
/// # Safety
/// As for [`inline_bytes`]. The current memory context must outlive `'a` too.
#[inline]
pub(super) unsafe fn bytes<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: detoasting yields a datum of the same type that is plain.
    unsafe {
        inline_bytes(datum)
            .or_else(|| inline_bytes(pg_sys::pg_detoast_datum_packed(datum.cast_mut_ptr()).into()))
            .unwrap_or_default()
    }
}

/// The contents of a variable-length datum, unless they are over `limit` bytes. A long one is neither
/// fetched nor decompressed.
///
/// # Safety
/// As for [`bytes`].
#[inline]
pub(super) unsafe fn bytes_within<'a>(datum: Datum, limit: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for the datum.
    unsafe {
        match inline_bytes(datum) {
            Some(bytes) => (bytes.len() <= limit).then_some(bytes),
            None => (pg_sys::toast_raw_datum_size(datum) <= limit + pg_sys::VARHDRSZ).then(|| bytes(datum)),
        }
    }
}

/// The contents of a variable-length datum. A long one is an error.
///
/// # Safety
/// As for [`bytes`].
#[inline]
pub(super) unsafe fn short_bytes<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: the caller vouches for the datum.
    unsafe { bytes_within(datum, MAX_BYTES) }.unwrap_or_else(|| too_long(MAX_BYTES))
}

/// Joins `pieces`, which are in the database's encoding, into a `text` datum.
#[inline]
pub fn text_datum(pieces: &[&[u8]]) -> Datum {
    let size = pg_sys::VARHDRSZ + pieces.iter().map(|piece| piece.len()).sum::<usize>();
    // SAFETY: the header and the pieces fill the allocation exactly. palloc refuses a size that
    // the header cannot hold.
    unsafe {
        let text = pg_sys::palloc(size).cast::<u8>();
        varlena::set_varsize_4b(text.cast(), size as i32);
        let mut end = text.add(pg_sys::VARHDRSZ);
        for piece in pieces {
            ptr::copy_nonoverlapping(piece.as_ptr(), end, piece.len());
            end = end.add(piece.len());
        }
        text.into()
    }
}

#[inline]
pub fn str_datum(text: &str) -> Datum {
    text_datum(&[&encode(text.as_bytes())])
}

/// The elements of a `text[]`, flattened. An array of over `limit` bytes is an error.
///
/// # Safety
/// `datum` must be of that type. It and the current memory context must outlive `'a`.
pub(super) unsafe fn texts<'a>(datum: Datum, limit: usize) -> impl Iterator<Item = Option<Cow<'a, str>>> {
    let (mut elements, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
    // SAFETY: PostgreSQL fills both arrays with `count` entries, which point into the array.
    unsafe {
        if pg_sys::toast_raw_datum_size(datum) > limit {
            too_long(limit);
        }
        let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast();
        let align = pg_sys::TYPALIGN_INT as c_char;
        pg_sys::deconstruct_array(array, pg_sys::TEXTOID, -1, false, align, &mut elements, &mut nulls, &mut count);
        (0..count as usize).map(move |index| (!*nulls.add(index)).then(|| decode(bytes(*elements.add(index)))))
    }
}
