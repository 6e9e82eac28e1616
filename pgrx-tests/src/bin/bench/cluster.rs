//! Attached tags, and how much one coordinator can carry.

use leaf_id_tests::link;

use crate::contestants::*;
use crate::measure::*;

const ROWS: u64 = 10_000_000;
const DEFAULT_STOCK: f64 = 10_000_000.0;

pub fn attached() {
    let (coordinator, _) = config().password_for("shard").start().and(
        "CREATE ROLE shard LOGIN PASSWORD 'bench';
         SELECT leaf_create_tag('attached'), leaf_grant('attached', 'shard')",
    );
    let (_shard, mut db) = server();
    db.run(&link(&[coordinator.port]));
    db.run("SELECT leaf_attach('attached', 'coordinator')");
    let costs = race(["leaf_next_id('attached')", "leaf_next_id('plain')"], |value| {
        nanos_each(&mut db, &count_of(value, ROWS), ROWS)
    });
    println!("\nns a row, attached / local: {}", versus(costs));

    // As a shard does it: a new connection, a password, the look-up of the schema, and the lease.
    let lease = "SELECT extnamespace FROM pg_extension WHERE extname = 'leaf_id';\nSELECT _leaf_lease('attached', 10000000, false)";
    let [rate] = race(["-C -c 4 -j 2 -T 1 -U shard password=bench\tdbname=postgres"], |options| {
        pgbench(&coordinator, lease, options)
    });
    println!("\nLeases a second, each on a new connection with a SCRAM password: {rate:.0}");
    println!("At the default stock, that is {:.1e} IDs a second.", rate * DEFAULT_STOCK);
}
