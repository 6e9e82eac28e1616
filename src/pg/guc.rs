//! Defining settings. A change to one that shows in values counts among [`changes::count`].

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::RangeInclusive;

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_guard, pg_sys};

use super::zone::Zone;
use super::{changes, value};

extern "C-unwind" fn setting_changed<T>(_value: T, _extra: *mut c_void) {
    changes::note();
}

pub type TextSetting = GucSetting<Option<CString>>;

/// A connection may load the library within a parallel query. PostgreSQL would then refuse to carry
/// over the values that it had been given, and go on with the defaults.
const FLAGS: GucFlags = GucFlags::from_bits_retain(pg_sys::GUC_ALLOW_IN_PARALLEL as i32);

pub fn define_number(
    name: &'static CStr,
    about: &'static CStr,
    setting: &'static GucSetting<i32>,
    range: RangeInclusive<i32>,
    context: GucContext,
    unit: GucFlags,
    is_shown: bool,
) {
    let (min, max) = range.into_inner();
    // SAFETY: the hook cannot fail.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            min,
            max,
            context,
            FLAGS | unit,
            None,
            is_shown.then_some(setting_changed),
            None,
        )
    }
}

fn define_string(
    name: &'static CStr,
    about: &'static CStr,
    setting: &'static TextSetting,
    context: GucContext,
    check: pg_sys::GucStringCheckHook,
) {
    // SAFETY: the one check that we pass is guarded, and the other hook cannot fail.
    unsafe {
        GucRegistry::define_string_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            context,
            FLAGS,
            check,
            Some(setting_changed),
            None,
        )
    }
}

/// Defines a setting for superusers.
pub fn define_text(name: &'static CStr, about: &'static CStr, setting: &'static TextSetting) {
    define_string(name, about, setting, GucContext::Suset, None);
}

/// Defines a setting that names a time zone.
pub fn define_zone(name: &'static CStr, about: &'static CStr, setting: &'static TextSetting) {
    #[pg_guard]
    unsafe extern "C-unwind" fn check(
        name: *mut *mut c_char,
        _extra: *mut *mut c_void,
        _source: pg_sys::GucSource::Type,
    ) -> bool {
        // SAFETY: the value is a C string, and PostgreSQL expects a hint in its own memory.
        unsafe {
            let Err(invalid) = Zone::named(&CStr::from_ptr(*name).to_string_lossy()) else { return true };
            pg_sys::GUC_check_errhint_string =
                pg_sys::pstrdup(value::c_string(&invalid.hint.unwrap_or_default()).as_ptr());
        }
        false
    }
    define_string(name, about, setting, GucContext::Userset, Some(check));
}

/// Makes a misspelt setting under `prefix` an error.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: the prefix is a C string, which PostgreSQL copies.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}
