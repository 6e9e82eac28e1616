//! `leaf_nextval` and cached tags, against sequences under `nextval`.

use crate::contestants::*;
use crate::measure::*;
use crate::tags::{by_call, by_row, for_each_name, visit};

const FOLLOWED_CACHED: &str = "leaf_nextval('followed_cached_seq')";

/// A name, ours and theirs, and pairs of a number of clients and a target.
type Bulk = (&'static str, [&'static str; 2], &'static [(u64, f64)]);

const BULK: [Bulk; 3] = [
    ("`leaf_nextval`", [FOLLOWED, NEXTVAL], &[(1, 4.0), (2, 6.0)]),
    ("`cache => 1000` against CACHE 1000", [CACHED_TAG, CACHED], &[(1, 2.0), (2, 2.0), (8, 2.0)]),
    ("`leaf_nextval`, both with CACHE 1000", [FOLLOWED_CACHED, CACHED], &[(1, 2.0), (2, 2.0), (8, 2.0)]),
];

pub fn against_nextval() {
    let (server, mut db) = server();
    heading(&["Work", "ns a value: ours / `nextval`", "Target"]);
    for (name, draws, targets) in BULK {
        for &(clients, target) in targets {
            let mut connections = server.connections(clients as usize);
            let rows = sized(2_000_000) / clients;
            let costs = race(draws, |draw| nanos_a_row(&mut connections, draw, rows) / clients as f64);
            against_target(&format!("{name}, in bulk, clients: {clients}"), costs, target);
        }
    }

    db.run("CREATE TABLE ours (id bigserial PRIMARY KEY); CREATE TABLE theirs (id bigserial PRIMARY KEY)");
    db.run("SELECT leaf_adopt('ours', 'id')");
    let insert =
        |table: &&str| prepared_calls(&mut db, &format!("INSERT INTO {table} DEFAULT VALUES RETURNING id"), 300);
    against_target("A one-row insert", sprints(["ours", "theirs"], insert), 1.0);
    let costs = sprints([FOLLOWED, NEXTVAL], |draw| looped(&mut db, &format!("v := {draw}"), 100_000));
    against_target("A PL/pgSQL loop", costs, 1.0);
    db.run("CREATE UNLOGGED SEQUENCE unlogged");
    let draws = ["leaf_nextval('unlogged')", "nextval('unlogged')"];
    let costs = sprints(draws, |draw| nanos_each(&mut db, &count_of(draw, 100_000), 100_000));
    println!("| A sequence that is left to `nextval`, in bulk | {} | |", versus(costs));

    // The twins have the same names in two schemas, so that both sides pay the same to look one up.
    for schema in ["ours", "theirs"] {
        db.run(&format!("CREATE SCHEMA {schema}"));
        for_each_name(&mut db, 1000, &format!("EXECUTE format('CREATE SEQUENCE {schema}.%I', name)"));
    }
    db.run("CREATE UNLOGGED TABLE names (name text)");
    let draws = ["leaf_nextval(('ours.' || name)::regclass)", "nextval(('theirs.' || name)::regclass)"];
    let names = visit(&mut (0..), 1000, 10_000);
    against_target(
        "1,000 sequences by turns, another each row",
        sprints(draws, |draw| by_row(&mut db, draw, &names)),
        1.0,
    );
    let costs = sprints(draws, |draw| by_call(&mut db, draw, &names[..1000]));
    against_target("1,000 sequences by turns, prepared calls", costs, 1.0);
}
