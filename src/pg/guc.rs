//! Defining settings. A change to a watched one counts among [`hooks::changes`].

use std::ffi::{CStr, CString, c_char, c_void};

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_guard, pg_sys};

use super::zone::Zone;
use super::{hooks, value};

extern "C-unwind" fn setting_changed<T>(_value: T, _extra: *mut c_void) {
    hooks::count_change();
}

pub type TextSetting = GucSetting<Option<CString>>;

/// Defines a watched setting for superusers, from -1 up.
pub fn define_number(name: &'static CStr, about: &'static CStr, setting: &'static GucSetting<i32>) {
    let (context, flags) = (GucContext::Suset, GucFlags::default());
    // SAFETY: the hook cannot fail.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            -1,
            i32::MAX,
            context,
            flags,
            None,
            Some(setting_changed),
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
    let flags = GucFlags::default();
    // SAFETY: the one check that we pass is guarded, and the other hook cannot fail.
    unsafe {
        GucRegistry::define_string_guc_with_hooks(
            name,
            about,
            c"",
            setting,
            context,
            flags,
            check,
            Some(setting_changed),
            None,
        )
    }
}

/// Defines a watched setting for superusers.
pub fn define_text(name: &'static CStr, about: &'static CStr, setting: &'static TextSetting) {
    define_string(name, about, setting, GucContext::Suset, None);
}

/// Defines a watched setting that names a time zone.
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
