//! The SQL functions that are written in Rust. `sql/` declares them, with their defaults and
//! comments, in files of the same names.
#![allow(clippy::result_large_err, reason = "pgrx knows its `ErrorReport` only unboxed")]

mod cluster;
mod create;
mod decode;
mod draw;
mod format;
mod guard;
mod operate;
mod role;
mod status;

use pgrx::pg_sys::panic::ErrorReport;

/// The result of a `#[pg_extern]` function.
type Sql<T> = Result<T, ErrorReport>;
