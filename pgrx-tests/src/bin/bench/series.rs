//! Bound columns, against a counter row, the same deferred, and a sequence, which has gaps and is the limit.

use std::thread;
use std::time::Duration;

use leaf_id_tests::Db;

use crate::contestants::*;
use crate::measure::*;

const NUMBERINGS: [&str; 5] = [BOUND, BOUND_AT_COMMIT, COUNTER_ROW, DEFERRED_COUNTER_ROW, SEQUENCE];

fn new_table(db: &mut Db, numbering: &str) {
    db.run(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint, n integer, UNIQUE (n, id)) WITH (autovacuum_enabled = off); {numbering}"
    ));
}

fn print_heading(unit: &str) {
    let pairs = [
        "On insert / counter row",
        "At commit / counter row",
        "At commit / deferred",
        "On insert / sequence",
        "At commit / sequence",
    ];
    heading(&[&[unit][..], &pairs, &["Target"]].concat());
}

fn print_row(work: &str, [bound, at_commit, counter, deferred, sequence]: [f64; 5], target: &str) {
    let pairs =
        [[bound, counter], [at_commit, counter], [at_commit, deferred], [bound, sequence], [at_commit, sequence]];
    println!("| {work} | {} | {target} |", pairs.map(versus).join(" | "));
}

pub fn transactions() {
    let (server, mut db) = server();
    let micros = |db: &mut Db, script: &str, options: &str| {
        by_turns(3, NUMBERINGS, |numbering| {
            new_table(db, numbering);
            1e6 / pgbench(&server, script, &format!("-M prepared -j 2 {options}"))
        })
    };
    print_heading("µs a transaction, all clients together");
    let script = "BEGIN;\nINSERT INTO t (n) VALUES (1);\n\\sleep 2 ms\nCOMMIT;";
    let target = "at commit: 10x the counter row, 2x deferred";
    print_row("One key, 32 clients, 2 ms of other work", micros(&mut db, script, "-c 32 -T 1"), target);

    for keys in [20_000, 1_000_000].map(sized) {
        db.run(&format!(
            "SELECT count(leaf_series_id('series', n)) FROM generate_series(1, {keys}) n;
             INSERT INTO counters SELECT generate_series(1, {keys}), 1 ON CONFLICT DO NOTHING"
        ));
        db.run("VACUUM ANALYZE");
        db.run("CHECKPOINT");
        let script = format!("\\set key random(1, {keys})\nINSERT INTO t (n) VALUES (:key)");
        let costs = micros(&mut db, &script, &format!("-c 8 -t {}", sized(1000)));
        print_row(&format!("{keys} keys, 8 clients, a row each"), costs, "1x the counter row, 0.85x a sequence");
    }

    heading(&["Beside a transaction that inserts for 10 s, ms", "Others' longest insert", "Its commit"]);
    thread::scope(|scope| {
        for (name, numbering) in
            [("At commit", BOUND_AT_COMMIT), ("Counter row", COUNTER_ROW), ("Deferred", DEFERRED_COUNTER_ROW)]
        {
            scope.spawn(move || {
                let [longest, commit] = beside_a_long_transaction(numbering);
                println!("| {name} | {longest:.1} | {commit:.1} |");
            });
        }
    });
}

/// What the promises cost, with none of our code.
pub fn limits() {
    const HANDED_ON: &str = "ALTER TABLE t ALTER id SET DEFAULT nextval('plain_seq');
        CREATE CONSTRAINT TRIGGER queue AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION lock_and_update()";
    const CONFIRMED: &str = "CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION number_now();
        CREATE TRIGGER confirm AFTER INSERT ON t FOR EACH ROW WHEN (int8eq(NEW.id, -NEW.n - 1)) EXECUTE FUNCTION number_later()";
    let (server, mut db) = server();
    db.run(
        "CREATE FUNCTION lock_and_update() RETURNS trigger LANGUAGE plpgsql AS $$
             BEGIN PERFORM pg_advisory_xact_lock(1); UPDATE t SET id = -id WHERE ctid = NEW.ctid; RETURN NULL; END $$;
         SELECT count(leaf_series_id('series', n)) FROM generate_series(1, 20000) n;
         INSERT INTO counters SELECT generate_series(1, 20000), 1",
    );
    heading(&["Work", "µs a transaction: ours / the limit"]);
    for (work, pair, script, options) in [
        (
            "One key, at commit / a queue for a lock, an update of the row and the commit, with no counter",
            [BOUND_AT_COMMIT, HANDED_ON],
            "BEGIN;\nINSERT INTO t (n) VALUES (1);\n\\sleep 2 ms\nCOMMIT;",
            "-c 32 -T 1",
        ),
        (
            "20,000 keys, on insert / a counter row, with a condition that sees whether the row was stored",
            [BOUND, CONFIRMED],
            "\\set key random(1, 20000)\nINSERT INTO t (n) VALUES (:key)",
            "-c 8 -T 1",
        ),
    ] {
        let costs = by_turns(5, pair, |numbering| {
            new_table(&mut db, numbering);
            1e6 / pgbench(&server, script, &format!("-M prepared -j 2 {options}"))
        });
        println!("| {work} | {} |", versus(costs));
    }
}

/// The milliseconds of the longest insert on the same key, and of the long transaction's commit.
fn beside_a_long_transaction(numbering: &str) -> [f64; 2] {
    const INSERT: &str = "INSERT INTO t (n) VALUES (1)";
    let (server, mut db) = server();
    new_table(&mut db, numbering);
    db.run(INSERT);
    let mut long = server.connect();
    let long = thread::spawn(move || {
        long.run("BEGIN");
        looped(&mut long, &format!("{INSERT}; PERFORM pg_sleep(0.01)"), sized(1000));
        seconds(|| long.run("COMMIT"))
    });
    let mut longest = 0.0;
    while !long.is_finished() {
        thread::sleep(Duration::from_millis(2));
        longest = seconds(|| db.run(INSERT)).max(longest);
    }
    [longest, long.join().expect("the transaction commits")].map(|seconds| seconds * 1e3)
}

pub fn bulk() {
    let (server, mut db) = server();
    let mut nanos = |numbering: &&str, rows: u64, keys: u64| {
        new_table(&mut db, numbering);
        db.run("VACUUM counters");
        let cost = nanos_each(&mut db, &format!("INSERT INTO t (n) SELECT generate_series(1, {rows}) % {keys}"), rows);
        assert_eq!(db.value::<u64>("SELECT count(id) FROM t"), rows, "every row has a number");
        cost
    };
    print_heading("ns a row, in one statement");
    let [few, many, million] = [20_000, 200_000, 1_000_000].map(sized);
    let one_key = by_turns(3, NUMBERINGS, |numbering| nanos(numbering, few, 1));
    print_row(&format!("{few} rows on one key"), one_key, "20x the counter row");
    let costs = by_turns(2, NUMBERINGS, |numbering| nanos(numbering, many, few));
    print_row(&format!("{many} rows over {few} keys"), costs, "2x the counter row");

    let costs = by_turns(2, NUMBERINGS, |numbering| {
        let numbering = format!("SELECT leaf_restart('series'); TRUNCATE counters; {numbering}");
        nanos(&numbering.as_str(), few, few)
    });
    print_row(&format!("{few} rows, each on a new key"), costs, "");

    // A counter row would take over an hour.
    heading(&["One key", &format!("ns a row: {million} rows / {few}"), "Target"]);
    for (name, index) in [("On insert", 0), ("At commit", 1), ("A sequence, to compare", 4)] {
        against_target(name, [nanos(&NUMBERINGS[index], million, 1), one_key[index]], 1.0);
    }

    heading(&[&format!("Growth after a transaction on {many} keys, kB"), "Shared", "The backend's own"]);
    for (name, numbering) in [("On insert", BOUND), ("At commit", BOUND_AT_COMMIT)] {
        let mut db = server.connect();
        new_table(&mut db, numbering);
        db.run("INSERT INTO t (n) VALUES (0)");
        let (shared, private) = (db.shared_bytes(), db.private_bytes());
        db.run(&format!("INSERT INTO t (n) SELECT generate_series(1, {many})"));
        let (shared, private) = (db.shared_bytes().saturating_sub(shared), db.private_bytes().saturating_sub(private));
        println!("| {name} | {} | {} |", shared >> 10, private >> 10);
    }
}

/// Reading a whole bound table, against what one would write for a column that holds plain serials.
pub fn audits() {
    let (_server, mut db) = server();
    let rows = sized(500_000);
    new_table(&mut db, BOUND);
    db.run(&format!("INSERT INTO t (n) SELECT generate_series(1, {rows}) % 1000; COMMIT; ANALYZE t"));
    heading(&["Work", "ns a row: ours / by hand"]);
    let by_lag = "SELECT FROM (SELECT id - lag(id) OVER (PARTITION BY n ORDER BY id) FROM t) x (step) WHERE step > 1";
    for (work, pair) in [
        ("`leaf_gaps` / `lag`", ["SELECT FROM leaf_gaps('t', 'id')", by_lag]),
        (
            "`leaf_catch_up`, as in `leaf_bind` / `max`",
            ["SELECT leaf_catch_up('t', 'id')", "SELECT max(id) FROM t GROUP BY n"],
        ),
    ] {
        println!("| {work} | {} |", versus(race(pair, |sql| nanos_each(&mut db, sql, rows))));
    }
}
