//! The SQL functions that are written in Rust. `sql/` declares them, with their defaults and
//! comments, in files of the same names. A function's symbol is its name here and `_wrapper`.
#![allow(clippy::result_large_err, reason = "pgrx knows its `ErrorReport` only unboxed")]

mod bind;
mod cluster;
mod create;
mod decode;
mod draw;
mod export;
mod format;
mod guard;
mod operate;
mod public_id;
mod sequence;
mod series;
mod status;
mod types;
mod upgrade;

use pgrx::pg_sys::panic::ErrorReport;

use crate::allocator::NamedHandle;
use crate::pg::call::Call;

/// The result of a `#[pg_extern]` function.
type Sql<T> = Result<T, ErrorReport>;

/// A call whose first argument is a tag. Its call site remembers the handle that it used last.
type TagCall = Call<NamedHandle>;

impl TagCall {
    /// The handle that the call site remembers, if it is still the right one.
    #[inline(always)]
    fn recalled(&self) -> Option<&'static NamedHandle> {
        self.recall(|named| Some(named.is_named(self.inline_bytes(0)?)))
    }

    #[inline]
    fn handle(&self) -> crate::error::Result<&'static NamedHandle> {
        let look_up = || NamedHandle::named(self.short_bytes(0).unwrap_or_default());
        self.recalled().map_or_else(|| look_up().inspect(|named| self.remember(named)), Ok)
    }
}
