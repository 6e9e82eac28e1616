//! PostgreSQL behind safe types. This is the only module with `unsafe` code, and it knows nothing
//! of tags.
//!
//! Three facts stand behind most of its safety comments:
//!
//! - A backend has one thread, and we start no other. So PostgreSQL's globals cannot race.
//! - pgrx wraps each `pg_sys` function so that an `ERROR` unwinds the Rust stack. PostgreSQL's abort
//!   releases locks, pins and relations, so our guards leave them alone while unwinding.
//! - The declarations in `sql/` give each function the argument and result types that it expects.
#![allow(unsafe_code)]

pub mod arena;
pub mod bgworker;
pub mod call;
pub mod cell;
pub mod changes;
pub mod deadline;
pub mod directory;
pub mod guc;
pub mod hooks;
pub mod kept;
pub mod lock;
pub mod names;
pub mod process;
pub mod role;
pub mod row_update;
pub mod sequence;
pub mod sequence_name;
pub mod shmem;
pub mod sync;
pub mod system;
pub mod table;
pub mod trigger;
pub mod tuple;
pub mod value;
pub mod wal;
pub mod xact;
pub mod zone;

mod local;

pub use local::Local;
pub use pgrx::pg_sys::{Datum, Oid};
