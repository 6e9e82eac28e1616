//! Drawing from a series by its functions.

use leaf_id_tests::*;

use crate::assert_says;

const SERIES: &str = "SELECT leaf_create_series('s')";
const NEXT: &str = "SELECT leaf_series_id('s')";
const UUID: &str = "0b7e2c1a-55aa-4c0e-9d3f-7a1b2c3d4e5f";

#[test]
fn each_key_counts_from_the_start_whatever_its_type() {
    let (_server, mut db) = Server::with("SELECT leaf_create_series('s', start => 1001)");
    let keys = ["'a'", "'b'", "key => 'a'::varchar", "7", "7::bigint", "7::smallint", "'7'", "''", "'A'", "'a '"];
    let drawn = keys.map(|key| db.int(&format!("SELECT leaf_series_id('s', {key})")));
    assert_eq!(drawn, [1001, 1001, 1002, 1001, 1002, 1003, 1004, 1001, 1001, 1001]);
    assert_eq!(db.int(NEXT), 1002);
    let both = format!("SELECT leaf_series_id('s', '{UUID}'::uuid), leaf_series_id('s', '{UUID}')");
    assert_eq!(db.text(&both), "1001|1002");
    assert_eq!(db.text("SELECT * FROM leaf_series_status WHERE key = '7'"), "s|7|∅|1004");
    assert_eq!(db.text("SELECT leaf_series_id(NULL, 'a')"), "∅");
}

#[test]
fn any_mix_of_savepoints_and_rollbacks_counts_as_a_table_would() {
    let (server, mut db) = Server::with(
        "SELECT leaf_create_series('s'); CREATE TABLE twin (key text PRIMARY KEY, last bigint);
         CREATE FUNCTION twin_id(tag text, key text) RETURNS bigint LANGUAGE sql AS
             'INSERT INTO twin VALUES (key, 1) ON CONFLICT (key) DO UPDATE SET last = twin.last + 1 RETURNING last'",
    );
    let mut connections = server.connections(2);
    let mut random = fastrand::Rng::with_seed(15);
    for round in 0..300 {
        let (mut statements, mut depth) = (vec!["BEGIN".to_owned()], 0);
        for _ in 0..random.usize(1..25) {
            let (statement, change) = match random.u8(..10) {
                0 | 1 => ("SAVEPOINT p".to_owned(), 1),
                2 if depth > 0 => ("RELEASE p".to_owned(), -1),
                3 | 4 if depth > 0 => ("ROLLBACK TO p".to_owned(), 0),
                _ => (format!("SELECT #('s', '{}')", round / 10 + random.u32(..4)), 0),
            };
            statements.push(statement);
            depth += change;
        }
        statements.push(["COMMIT", "COMMIT", "ROLLBACK"][random.usize(..3)].to_owned());
        let (db, sql) = (&mut connections[random.usize(..2)], statements.join("; "));
        assert_eq!(db.rows(&sql.replace('#', "leaf_series_id")), db.rows(&sql.replace('#', "twin_id")), "{sql}");
    }
    let counters = "SELECT key, last FROM @ ORDER BY key::int";
    assert_eq!(db.rows(&counters.replace('@', "leaf_series_status")), db.rows(&counters.replace('@', "twin")));
}

#[test]
fn a_transaction_writes_each_counter_at_most_twice_and_sees_its_own_count() {
    let (_server, mut db) = Server::with(SERIES);
    db.run(NEXT);
    db.run(&format!("BEGIN; {NEXT} FROM generate_series(1, 5000)"));
    assert_eq!(db.int("SELECT last FROM leaf_series_status"), 5001);
    db.run("COMMIT");
    assert_eq!(db.text("SELECT ctid, last FROM leaf_catalog.leaf_series_counter"), "(0,3)|5001");
}

#[test]
fn a_crash_leaves_no_gap() {
    let (mut server, mut db) = Server::with(SERIES);
    assert_eq!(db.int(NEXT), 1);
    assert_eq!(db.int(&format!("BEGIN; {NEXT}")), 2);
    assert_eq!(server.restart(Stop::Immediate).int(NEXT), 2);
}

#[test]
fn a_template_restarts_with_the_finest_unit_that_it_shows() {
    let (_server, mut db) = Server::with(
        "SELECT leaf_create_series('s', 'INV-{key}-{yyyy}{MM}-{seq:3}', time_zone => 'Asia/Tokyo');
         SELECT leaf_create_series('yearly', '{yyyy}-{MM}/{seq}', time_zone => 'UTC', restart => 'year');
         SELECT leaf_create_series('never', '{arg}:{yyyy}/{seq}', time_zone => 'UTC', restart => 'never');
         SET timezone = 'America/Los_Angeles'",
    );
    for (arguments, number) in [
        ("'s', 7, date '2027-01-31'", "INV-7-202701-001"),
        ("'s', 7, date '2027-02-01'", "INV-7-202702-001"),
        ("'s', 7, timestamptz '2027-01-31 14:59Z'", "INV-7-202701-002"),
        ("'s', 7, at => '2027-01-31 15:00Z'", "INV-7-202702-002"),
        ("'s', 'x', date '1999-01-31'", "INV-x-199901-001"),
        ("'yearly', at => date '2027-01-01'", "2027-01/1"),
        ("'yearly', at => timestamptz '2027-12-01 00:00Z'", "2027-12/2"),
        ("'yearly', at => date '2028-01-01'", "2028-01/1"),
        ("'s', 8, '2027-01-31'", "INV-8-202701-001"),
        ("'s', 8, '2027-01-31 -09:30'", "INV-8-202701-002"),
        ("'s', 8, '2027-01-31 07:00'", "INV-8-202702-001"),
        ("'s', 9, timestamp '2027-01-31 23:30'", "INV-9-202701-001"),
        ("'yearly', at => timestamp '2027-12-31 23:30'", "2027-12/3"),
        ("'never', at => date '2027-01-01', args => '{a}'", "a:2027/1"),
        ("'never', at => date '2028-01-01', args => '{b}'", "b:2028/2"),
    ] {
        assert_eq!(db.text(&format!("SELECT leaf_series_no({arguments})")), number);
    }
    let now = "to_char(now() AT TIME ZONE 'Asia/Tokyo', '\"INV-now-\"YYYYMM-001')";
    assert!(db.is(&format!("SELECT leaf_series_no('s', 'now') = {now}")));
    let periods = "SELECT period, last FROM leaf_series_status WHERE (biz_tag, key) = ('s', '7') ORDER BY 1";
    assert_eq!(db.rows(periods), ["2027-01-01|2", "2027-02-01|2"]);
    let decoded = "SELECT serial, canonical, leaf_decode_key('s', typed) FROM concat('inv-7-202702-002') typed, leaf_decode_no('s', typed)";
    assert_eq!(db.text(decoded), "2|INV-7-202702-002|7");
}

#[test]
fn a_counter_is_advanced_restarted_and_dropped_with_the_transaction() {
    let (_server, mut db) = Server::with(SERIES);
    db.run("SELECT leaf_advance('s', 40), leaf_advance('s', 10), leaf_advance('s', 900, key => 7)");
    assert_eq!(db.text("SELECT leaf_series_id('s'), leaf_series_id('s', 7), leaf_series_id('s', 8)"), "41|901|1");
    let undone = format!("SAVEPOINT p; DO $$BEGIN PERFORM leaf_restart('s'); END$$; {NEXT}; ROLLBACK TO p");
    assert_eq!(db.ints(&format!("BEGIN; {NEXT}; {undone}; {NEXT}; COMMIT")), [42, 1, 43]);
    db.run(&format!("BEGIN; {NEXT}; SELECT leaf_restart('s'); COMMIT"));
    assert_eq!(db.int("SELECT count(*) FROM leaf_catalog.leaf_series_counter"), 0);
    assert_eq!(db.int(NEXT), 1);

    for removal in ["SELECT leaf_drop_tag('s')", "DELETE FROM id_segment", "TRUNCATE leaf_catalog.id_segment CASCADE"] {
        db.run(&format!("{NEXT}; {removal}; {SERIES}"));
        assert_eq!(db.int(NEXT), 1, "{removal}");
    }

    db.run("SET timezone = 'Asia/Tokyo'; SELECT leaf_create_series('y', '{yyyy}/{seq}', 'UTC')");
    db.run("SELECT leaf_advance('y', 70, at => date '2020-05-01'), leaf_advance('y', 5, at => '2022-01-01')");
    assert_eq!(db.text("SELECT leaf_series_no('y', at => '2022-01-01')"), "2022/6");
    let years = "SELECT leaf_series_no('y', at => make_date(year, 1, 1)) FROM generate_series(2020, 2021) year";
    assert_eq!(db.rows(years), ["2020/71", "2021/1"]);
}

#[test]
fn a_new_template_keeps_the_counts() {
    let (_server, mut db) = Server::with("SELECT leaf_create_series('s', 'A{seq:1}')");
    db.run("SELECT leaf_series_no('s') FROM generate_series(1, 9)");
    assert_says(&db.fails("2200H", "SELECT leaf_series_no('s')"), "leaf_set_template");
    db.run("SELECT leaf_set_template('s', 'A{seq:1+}')");
    assert_eq!(db.text("SELECT leaf_series_no('s')"), "A10");
}

#[test]
fn bad_input_is_refused_and_uses_no_number() {
    let (_server, mut db) = Server::with(
        "SELECT leaf_create_series('s'), leaf_create_series('x', '{arg}/{yyyy}/{seq}'), leaf_create_tag('t')",
    );
    for (code, call) in [
        ("22004", "leaf_series_id('s', NULL)"),
        ("22023", "leaf_series_id('s', repeat('é', 257))"),
        ("22023", "leaf_series_id('s', repeat('k', 50000000))"),
        ("22023", "leaf_series_no('x')"),
        ("22004", "leaf_series_no('x', args => '{NULL}')"),
        ("22023", "leaf_series_no('x', at => date 'infinity', args => '{a}')"),
        ("22023", "leaf_series_no('x', at => date '5874897-01-01', args => '{a}')"),
        ("22023", "leaf_series_no('x', at => date '4000-01-01 BC', args => '{a}')"),
        ("42809", "leaf_series_no('s')"),
        ("42809", "leaf_series_id('x')"),
        ("42809", "leaf_series_id('t')"),
        ("42809", "leaf_next_id('s')"),
        ("42809", "leaf_next_no('x', 'a')"),
        ("42809", "leaf_next_range('s', 5)"),
        ("42809", "leaf_advance('t', 5, key => 'a')"),
        ("42704", "leaf_series_id('nothing')"),
        ("22023", "leaf_create_series('y', restart => 'year')"),
        ("22023", "leaf_create_series('y', '{yyyy}{seq}', restart => 'day')"),
        ("22023", "leaf_create_series('y', '{yyyy}{seq}', restart => 'often')"),
    ] {
        db.fails(code, &format!("SELECT {call}"));
    }
    db.fails("25006", &format!("BEGIN READ ONLY; {NEXT}"));
    assert_eq!(db.int("ROLLBACK; SELECT count(*) FROM leaf_series_status"), 0);
    assert_eq!(db.int("SELECT leaf_series_id('s', repeat('é', 256))"), 1);
    db.run("SELECT leaf_advance('s', 9223372036854775807)");
    db.fails("2200H", NEXT);
}

#[test]
fn many_keys_take_no_shared_memory_and_a_backend_gives_its_own_back() {
    let (_server, mut db) = Server::with(SERIES);
    let keys = "SELECT sum(leaf_series_id('s', key)) FROM (SELECT generate_series(1, 100000)) keys (key)";
    db.run(NEXT);
    let (shared, private) = (db.shared_bytes(), db.private_bytes());
    assert_eq!(db.int(&format!("BEGIN; {keys}")), 100_000);
    assert!(db.int("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") < 30);
    db.run("COMMIT");
    assert_eq!(db.shared_bytes(), shared);
    assert!(db.private_bytes() < private + (3 << 20), "{private} grew to {}", db.private_bytes());
}
