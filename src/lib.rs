//! Segment ID allocation inside PostgreSQL. `docs/architecture.md` has the map.
//!
//! Each module uses only those listed below it, and `leaf_core`.

mod api; // the SQL functions
mod worker; // reserves segments and takes leases, in the background

mod allocator; // draws, or asks and waits
mod upstream; // calls a coordinator

mod session; // what a process owes at the end of a transaction, and on exit

mod reserve; // moves `max_id` up, and hands it back

mod catalog; // the tables
mod shared; // the slots, and the workers' queues

mod error;
mod settings;

mod pg; // PostgreSQL, behind safe types

pgrx::pg_module_magic!();

/// It touches no shared memory, so it does the same whether or not the library is preloaded.
#[pgrx::pg_guard]
#[allow(non_snake_case)]
extern "C-unwind" fn _PG_init() {
    settings::define();
    pg::hooks::watch_catalogs();
    pg::hooks::watch_discards();
}
