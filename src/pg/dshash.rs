//! `lib/dshash.h`, which pgrx does not bind.

use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{dsa_area, dsa_pointer};

pub enum Table {}

#[repr(C)]
pub struct Parameters {
    key_size: usize,
    entry_size: usize,
    compare: unsafe extern "C-unwind" fn(*const c_void, *const c_void, usize, *mut c_void) -> c_int,
    hash: unsafe extern "C-unwind" fn(*const c_void, usize, *mut c_void) -> u32,
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    copy: unsafe extern "C-unwind" fn(*mut c_void, *const c_void, usize, *mut c_void),
    tranche: c_int,
}

impl Parameters {
    /// For keys that are compared byte by byte.
    pub fn new(key_size: usize, entry_size: usize, tranche: c_int) -> Self {
        Self {
            key_size,
            entry_size,
            compare: dshash_memcmp,
            hash: dshash_memhash,
            #[cfg(any(feature = "pg17", feature = "pg18"))]
            copy: dshash_memcpy,
            tranche,
        }
    }
}

/// Room for a `dshash_seq_status`, which takes 40 bytes.
#[repr(C)]
#[derive(Default)]
pub struct Scan([usize; 8]);

unsafe extern "C-unwind" {
    pub fn dshash_create(area: *mut dsa_area, parameters: &Parameters, arg: *mut c_void) -> *mut Table;
    pub fn dshash_attach(
        area: *mut dsa_area,
        parameters: &Parameters,
        handle: dsa_pointer,
        arg: *mut c_void,
    ) -> *mut Table;
    pub fn dshash_get_hash_table_handle(table: *mut Table) -> dsa_pointer;
    pub fn dshash_find(table: *mut Table, key: *const c_void, exclusive: bool) -> *mut c_void;
    pub fn dshash_find_or_insert(table: *mut Table, key: *const c_void, found: &mut bool) -> *mut c_void;
    pub fn dshash_delete_key(table: *mut Table, key: *const c_void) -> bool;
    pub fn dshash_release_lock(table: *mut Table, entry: *mut c_void);
    pub fn dshash_seq_init(scan: &mut Scan, table: *mut Table, exclusive: bool);
    pub fn dshash_seq_next(scan: &mut Scan) -> *mut c_void;
    pub fn dshash_seq_term(scan: &mut Scan);
    fn dshash_memcmp(a: *const c_void, b: *const c_void, size: usize, arg: *mut c_void) -> c_int;
    fn dshash_memhash(key: *const c_void, size: usize, arg: *mut c_void) -> u32;
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    fn dshash_memcpy(to: *mut c_void, from: *const c_void, size: usize, arg: *mut c_void);
}
