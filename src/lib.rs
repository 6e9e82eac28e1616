//! Segment ID allocation inside PostgreSQL. `docs/architecture.md` has the map.
//!
//! Each module uses only those listed below it, and `leaf_core`.

mod api; // the SQL functions
mod worker; // reserves segments and takes leases, in the background

mod series; // gapless numbers, for callers and for bound tables

mod allocator; // draws, or asks and waits
mod upstream; // calls a coordinator

mod private; // reserves within a transaction that holds the row

mod change; // every change to a tag

mod counters; // the counters of series that a transaction holds
mod transaction; // what a transaction's changes owe to other backends

mod catalog; // reads the tables

mod shared; // the slots, and the workers' queues

mod error;
mod script;
mod settings;

mod pg; // PostgreSQL, behind safe types

pgrx::pg_module_magic!();

#[pgrx::pg_guard]
#[allow(non_snake_case)]
extern "C-unwind" fn _PG_init() {
    settings::define();
    pg::changes::watch_catalogs();
    pg::changes::watch_discards();
    pg::shmem::reserve_anchor();
    shared::Database::before_last_exit(change::hand_back_all);
}
