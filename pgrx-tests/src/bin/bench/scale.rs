//! Many clients, and many tags.

use leaf_id_tests::Db;

use crate::measure::*;

pub fn clients() {
    let (server, mut db) = server();
    heading(
        &[&["ns a value, all clients together: ours / native"][..], &PAIRINGS.map(|pairing| pairing.kind)].concat(),
    );
    for clients in [1, 2, 8, 64] {
        let mut connections = server.connections(clients);
        let bulk = PAIRINGS.map(|pairing| {
            versus(race([pairing.ours.0, pairing.native.0], |value| {
                db.run(RESET_LEAD);
                nanos_a_row(&mut connections, value, 640_000 / clients as u64) / clients as f64
            }))
        });
        println!("| {clients}, in bulk | {} |", bulk.join(" | "));
        drop(connections);
        let options = format!("-M prepared -c {clients} -t {}", 6400 / clients.min(8));
        let prepared = PAIRINGS.map(|pairing| {
            versus(race([pairing.ours.0, pairing.native.0], |value| {
                1e9 / pgbench(&server, &format!("SELECT {value}"), &options)
            }))
        });
        println!("| {clients}, prepared calls | {} |", prepared.join(" | "));
    }
}

pub fn tags() {
    const ROWS: u64 = 500_000;
    heading(&[
        "Tags",
        "Make one, µs: ours / sequence",
        "First draw, µs",
        "Another tag each row, ns",
        "Prepared call, ns",
        "`leaf_status`, ms",
        "`leaf_check()`, ms",
        "Shared bytes a tag",
    ]);
    for tags in [1, 1000, 10_000, 100_000] {
        let (server, mut db) = config().start().and("");
        let each = |db: &mut Db, statement: &str| {
            nanos_each(db, &format!("DO $$ BEGIN FOR n IN 1..{tags} LOOP {statement}; END LOOP; END $$"), tags) / 1e3
        };
        let make = ["PERFORM leaf_create_tag('t' || n)", "EXECUTE format('CREATE SEQUENCE t%s CACHE 1000', n)"]
            .map(|make| each(&mut db, make));
        db.run("CHECKPOINT");
        let draws = ["leaf_next_id(name)", "nextval(name)"];
        let before = db.shared_bytes();
        let first = draws.map(|draw| each(&mut db, &format!("PERFORM {}", draw.replace("name", "'t' || n"))));
        let shared = (db.shared_bytes() - before) / tags;

        db.run(&format!("CREATE TABLE names AS SELECT 't' || n::bigint * 7919 % {tags} + 1 AS name FROM generate_series(1, {ROWS}) n"));
        let by_row = race(draws, |draw| nanos_each(&mut db, &format!("SELECT count({draw}) FROM names"), ROWS));
        let prepared = race(draws, |draw| {
            let script = format!("\\set n random(1, {tags})\nSELECT {}", draw.replace("name", "'t' || :n"));
            1e9 / pgbench(&server, &script, "-M prepared -t 5000")
        });
        let [status, check] =
            race(["SELECT count(s) FROM leaf_status s", "SELECT count(*) FROM leaf_check()"], |sql| {
                1e3 * seconds(|| db.run(sql))
            });
        let costs = [make, first, by_row, prepared].map(versus).join(" | ");
        println!("| {tags} | {costs} | {status:.0} | {check:.0} | {shared} |");
    }
}
