//! Each kind of tag through each way of calling it, and the functions that do not draw.

use std::io::Write;

use leaf_id_tests::{Db, Server};

use crate::measure::*;

const ROWS: u64 = 100_000;

/// Nanoseconds a value, for an expression that is also the default of the table `t`. That table is
/// unlogged, because the noise of writing WAL is greater than the whole cost of a value.
type Door = fn(&Server, &mut Db, &str) -> f64;

const DOORS: [(&str, Door); 9] = [
    ("Simple statement", |server, _, value| 1e9 / pgbench(server, &format!("SELECT {value}"), "-t 2000")),
    ("Prepared statement", |server, _, value| 1e9 / pgbench(server, &format!("SELECT {value}"), "-M prepared -t 2000")),
    ("One-row insert", |server, _, _| {
        1e9 / pgbench(server, "INSERT INTO t (n) VALUES (1) RETURNING id", "-M prepared -t 2000")
    }),
    ("100-row `VALUES`", |server, _, _| {
        1e9 / 100.0
            / pgbench(server, &format!("INSERT INTO t (n) VALUES {}", ["(1)"; 100].join(",")), "-M prepared -t 150")
    }),
    ("`INSERT … SELECT`", |_, db, _| {
        nanos_each(db, &format!("INSERT INTO t (n) SELECT generate_series(1, {ROWS})"), ROWS)
    }),
    ("`COPY`", |_, db, _| copy(db)),
    ("PL/pgSQL loop", |_, db, value| {
        nanos_each(
            db,
            &format!("DO $$ DECLARE v t.id%TYPE; BEGIN FOR i IN 1..{ROWS} LOOP v := {value}; END LOOP; END $$"),
            ROWS,
        )
    }),
    ("Trigger", |_, db, value| {
        db.run(&format!(
            "CREATE OR REPLACE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id := {value}; RETURN NEW; END $$;
             CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()"
        ));
        nanos_each(db, &format!("INSERT INTO t SELECT NULL, generate_series(1, {ROWS})"), ROWS)
    }),
    ("New connection", |server, _, value| 1e9 / pgbench(server, &format!("SELECT {value}"), "-C -t 40")),
];

fn copy(db: &mut Db) -> f64 {
    let rows = "1\n".repeat(ROWS as usize);
    let elapsed = seconds(|| {
        let mut writer = db.client.copy_in("COPY t (n) FROM STDIN").expect("COPY starts");
        writer.write_all(rows.as_bytes()).expect("the rows are sent");
        writer.finish().expect("COPY succeeds");
    });
    elapsed * 1e9 / ROWS as f64
}

pub fn by_kind() {
    let (server, mut db) = server();
    heading(&[&["ns a value: ours / native"][..], &PAIRINGS.map(|pairing| pairing.kind)].concat());
    for (name, door) in DOORS {
        let cells = PAIRINGS.map(|pairing| {
            versus(race([pairing.ours, pairing.native], |(value, sql_type)| {
                db.run(&format!(
                    "DROP TABLE IF EXISTS t; CREATE UNLOGGED TABLE t (id {sql_type} DEFAULT ({value}), n integer)"
                ));
                db.run(RESET_LEAD);
                door(&server, &mut db, value)
            }))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}

pub fn other_functions() {
    const MANY: u64 = 1_000_000;
    let (_server, mut db) = server();
    db.run(&format!(
        "CREATE TABLE drawn AS SELECT leaf_next_id('snowflake') AS flake, leaf_next_id('opaque') AS opaque,
             leaf_next_no('order_no') AS no, leaf_next_no('code') AS code, n FROM generate_series(1, {ROWS}) n;
         CREATE INDEX ON drawn (opaque); CREATE INDEX ON drawn (code); ANALYZE drawn;
         SET max_parallel_workers_per_gather = 0; SELECT {CACHED}, leaf_next_id('plain')"
    ));
    let over_drawn = |expression: &str| format!("SELECT count({expression}) FROM drawn d");
    let look_up = |column: &str| over_drawn(&format!("(SELECT n FROM drawn WHERE {column} = d.{column} LIMIT 1)"));
    let series = format!("SELECT count({CACHED}) FROM generate_series(1, {MANY})");
    let races = [
        (
            "`leaf_next_ids` in `FROM`",
            format!("SELECT count(*) FROM leaf_next_ids('plain', {MANY})"),
            "`nextval`, CACHE 1000, over `generate_series`",
            series.clone(),
            MANY,
        ),
        (
            "`leaf_next_ids` in `FROM`",
            format!("SELECT count(*) FROM leaf_next_ids('plain', {MANY})"),
            "`nextval` over `generate_series`",
            series.replace(CACHED, NEXTVAL),
            MANY,
        ),
        (
            "`leaf_next_ids` in `SELECT`",
            format!("SELECT count(id) FROM (SELECT leaf_next_ids('plain', {MANY}) id) x"),
            "`nextval`, CACHE 1000, likewise",
            count_of(CACHED, MANY),
            MANY,
        ),
        (
            "`leaf_next_range` of 100",
            count_of("leaf_next_range('plain', 100)", ROWS),
            "`setval(nextval + 99)`",
            count_of("setval('plain_seq', nextval('plain_seq') + 99)", ROWS),
            ROWS,
        ),
        (
            "`leaf_last_id`",
            count_of("leaf_last_id('plain')", MANY),
            "`currval`",
            count_of("currval('cached_seq')", MANY),
            MANY,
        ),
        (
            "`leaf_child_no`",
            over_drawn("leaf_child_no(no, n)"),
            "`lpad`",
            over_drawn("no || '-S' || lpad(n::text, 6, '0')"),
            ROWS,
        ),
        (
            "`leaf_decode_id`, Snowflake",
            over_drawn("(leaf_decode_id('snowflake', flake)).issued_at"),
            "shifts, for the time alone",
            over_drawn("to_timestamp((flake >> 22) / 1000.0 + 1704067200)"),
            ROWS,
        ),
        (
            "`leaf_decode_no`, order",
            over_drawn("(leaf_decode_no('order_no', no)).issued_at"),
            "`to_timestamp`, for the time alone",
            over_drawn("to_timestamp(substr(no, 4, 12), 'YYMMDDHH24MISS')"),
            ROWS,
        ),
        (
            "`leaf_decode_id`, opaque",
            over_drawn("(leaf_decode_id('opaque', opaque)).serial"),
            "an index look-up",
            look_up("opaque"),
            ROWS,
        ),
        (
            "`leaf_decode_no`, code",
            over_drawn("(leaf_decode_no('code', code)).serial"),
            "an index look-up",
            look_up("code"),
            ROWS,
        ),
        (
            "`leaf_first_id_at`",
            over_drawn("leaf_first_id_at('snowflake', now())"),
            "shifts",
            over_drawn("(date_part('epoch', now()) * 1000 - 1704067200000)::bigint << 22"),
            ROWS,
        ),
    ];
    heading(&["Function", "Against", "ns a row: ours / native"]);
    for (name, ours, peer, native, rows) in races {
        println!("| {name} | {peer} | {} |", versus(race([ours, native], |sql| nanos_each(&mut db, sql, rows))));
    }
}
