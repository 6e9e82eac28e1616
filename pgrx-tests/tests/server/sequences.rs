//! `leaf_nextval`, and what tools do to the sequence behind it.

use leaf_id_tests::*;

use crate::assert_says;

const DRAW: &str = "SELECT leaf_nextval('s')";

#[test]
fn it_gives_what_nextval_gives_through_any_statements_from_several_connections() {
    let (server, mut db) = Server::with("");
    let mut connections = server.connections(3);
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let options =
            ["", "INCREMENT 7 START 3", "AS integer MINVALUE -2147483648 START -2147483648"][seed as usize % 3];
        db.run(&format!(
            "DROP TABLE IF EXISTS o_ours, o_twin; CREATE TABLE o_ours (id bigint); CREATE TABLE o_twin (id bigint);
             CREATE SEQUENCE ours {options} OWNED BY o_ours.id; CREATE SEQUENCE twin {options} OWNED BY o_twin.id"
        ));
        for _ in 0..120 {
            let db = &mut connections[random.usize(..3)];
            let mut statements = vec!["BEGIN".to_owned()];
            for _ in 0..random.usize(1..5) {
                let value = random.i64(1..5000);
                statements.push(match random.u8(..16) {
                    0 => format!("SELECT setval('@', {value})"),
                    1 => format!("SELECT setval('@', {value}, false)"),
                    2 => format!("ALTER SEQUENCE @ RESTART WITH {value} INCREMENT {}", random.u8(1..4)),
                    3 => "TRUNCATE o_@ RESTART IDENTITY".to_owned(),
                    4 => "SAVEPOINT p; ALTER SEQUENCE @ RESTART; SELECT #('@'); ROLLBACK TO p".to_owned(),
                    5 => "SAVEPOINT p; SELECT #('@'); ROLLBACK TO p".to_owned(),
                    6 => format!("SELECT #('@') FROM generate_series(1, {value})"),
                    _ => "SELECT #('@')".to_owned(),
                });
            }
            statements.push(["COMMIT", "COMMIT", "ROLLBACK"][random.usize(..3)].to_owned());
            let sql = statements.join("; ");
            let mut run = |name, function| db.rows(&sql.replace('@', name).replace('#', function));
            let (ours, twin) = (run("ours", "leaf_nextval"), run("twin", "nextval"));
            let difference = ours.iter().zip(&twin).enumerate().find(|(_, (ours, twin))| ours != twin);
            assert_eq!((ours.len(), difference), (twin.len(), None), "seed {seed}: {sql}");
        }
    }
}

#[test]
fn a_change_reaches_an_open_transaction_at_once() {
    let (server, mut db) = Server::with("CREATE SEQUENCE s");
    let mut other = server.connect();
    assert_eq!(other.int(&format!("BEGIN; {DRAW}")), 1);
    for (change, next) in
        [("SELECT setval('s', 50)", 51), ("ALTER SEQUENCE s RESTART", 1), ("SELECT setval('s', 7, false)", 7)]
    {
        db.run(change);
        assert_eq!([other.int(DRAW), db.int(DRAW)], [next, next + 1], "{change}");
    }
    db.run("DROP SEQUENCE s");
    other.fails("42P01", DRAW);
}

#[test]
fn plain_nextval_never_collides_and_the_range_lasts_a_third_as_long() {
    let (server, mut db) = Server::with("CREATE SEQUENCE s");
    let loads = [DRAW, DRAW, "SELECT nextval('s')"]
        .map(|sql| Load::start(server.connections(1), &format!("{sql} FROM generate_series(1, 5)")));
    loads.iter().for_each(|load| load.advance(200));
    assert_distinct(loads.map(Load::finish).concat());

    for run in [1, 2, 3, 5, 17, 130] {
        db.run("ALTER SEQUENCE s RESTART");
        (0..20).for_each(|_| db.run(&format!("{DRAW} FROM generate_series(1, {run}); SELECT nextval('s')")));
        let used = db.int("SELECT last_value FROM s");
        assert!(used <= 3 * 20 * (run + 1), "{used} for runs of {run}");
    }
}

#[test]
fn a_crash_repeats_nothing_and_a_clean_stop_skips_nothing() {
    let config = Config::test().set("synchronous_commit = off").set("wal_writer_delay = 10s");
    let (mut server, mut db) = config.start().and("CREATE SEQUENCE s INCREMENT 2");
    assert_eq!(db.int(&format!("{DRAW} FROM generate_series(1, 5)")), 9);
    assert_eq!(db.int("SELECT last_value FROM s"), 1999);
    let mut db = server.restart(Stop::Fast);
    assert_eq!(db.text("SELECT last_value, leaf_nextval('s') FROM s"), "9|11");
    let last = db.int(&format!("BEGIN; {DRAW} FROM generate_series(1, 5000)"));
    assert!(server.restart(Stop::Immediate).int(DRAW) > last);
}

#[test]
fn a_copy_skips_unless_it_is_restarted_there() {
    let (mut primary, mut db) =
        Server::with("CREATE SEQUENCE s; CREATE SEQUENCE restarted; CREATE SEQUENCE reset; CREATE SEQUENCE altered");
    const ALL: &str =
        "SELECT leaf_nextval('s'), leaf_nextval('restarted'), leaf_nextval('reset'), leaf_nextval('altered')";
    db.run(ALL);
    let mut standby = primary.backup(free_port());
    db.run(&format!("{ALL} FROM generate_series(1, 50000)"));
    primary.stop(Stop::Immediate);
    standby.start();
    let mut db = standby.promote();
    assert!(db.int(DRAW) > 50_001);
    db.run("ALTER SEQUENCE restarted RESTART");
    assert_eq!(db.int("SELECT leaf_nextval('restarted')"), 1);
    // The line that everyone runs after a restore must not undo the skip.
    db.run("SELECT setval('reset', 1)");
    assert!(db.int("SELECT leaf_nextval('reset')") > 50_001);
    assert!(db.int("ALTER SEQUENCE altered CACHE 2; SELECT leaf_nextval('altered')") > 50_001);
}

#[test]
fn a_logical_cutover_goes_on_above_the_publisher_and_after_a_seal_just_above() {
    const SCHEMA: &str = "CREATE TABLE o (id bigserial PRIMARY KEY); SELECT leaf_adopt('o', 'id')";
    const INSERT: &str = "INSERT INTO o SELECT FROM generate_series(1, 2500) RETURNING id";
    for is_sealed in [false, true] {
        let (publisher, mut old) = Config::test().set("wal_level = logical").start().and(SCHEMA);
        let (_subscriber, mut new) = Server::with(SCHEMA);
        old.run(&format!("{INSERT}; CREATE PUBLICATION everything FOR ALL TABLES"));
        new.run(&format!(
            "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port={} user=postgres' PUBLICATION everything",
            publisher.port
        ));
        new.until("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
        old.run(INSERT);
        if is_sealed {
            old.run("SELECT leaf_seal()");
            new.until("SELECT bool_and(stamp = 'sealed') FROM id_segment");
        }
        new.until("SELECT count(*) = 5000 FROM o");
        new.run("DROP SUBSCRIPTION s");
        new.run("SELECT leaf_unseal()");
        let first = new.ints(INSERT)[0];
        assert!(if is_sealed { first == 5001 } else { first > 10_005_000 }, "{first}");
    }
}

#[test]
fn it_ends_where_the_sequence_does_and_leaves_the_rest_to_nextval() {
    let (_server, mut db) = Server::with("CREATE SEQUENCE s MAXVALUE 1001 CACHE 30");
    assert!(db.ints(&format!("{DRAW} FROM generate_series(1, 1001)")).into_iter().eq(1..=1001));
    let error = db.fails("2200H", DRAW);
    db.run(error.hint().unwrap().split_once("run ").unwrap().1);
    assert_eq!(db.int(DRAW), 1002);

    for (making, values) in [
        ("UNLOGGED SEQUENCE n", [1, 2, 3]),
        ("SEQUENCE n MAXVALUE 2 CYCLE", [1, 2, 1]),
        ("SEQUENCE n INCREMENT -1", [-1, -2, -3]),
        ("SEQUENCE n MINVALUE -9223372036854775808", [i64::MIN, i64::MIN + 1, i64::MIN + 2]),
    ] {
        db.run(&format!("CREATE {making}; CREATE TABLE o (id bigint DEFAULT leaf_nextval('n'))"));
        assert_eq!(db.ints("INSERT INTO o SELECT FROM generate_series(1, 3) RETURNING id"), values);
        assert_eq!(db.text("SELECT biz_tag FROM leaf_check() WHERE code = 'not_followed'"), "public.n");
        db.run("DROP SEQUENCE n CASCADE; DROP TABLE o");
    }
    db.run("CREATE TEMP SEQUENCE n");
    assert_eq!(db.text("BEGIN READ ONLY; SELECT leaf_nextval('n'), leaf_last_id('n'); COMMIT"), "1|1");
    db.fails("42809", "SELECT leaf_nextval('pg_class')");
    db.fails("42P01", "SELECT leaf_nextval(1)");
}

#[test]
fn it_takes_the_sequences_own_privilege() {
    let (server, mut admin) = Server::with("CREATE ROLE app LOGIN; CREATE SEQUENCE s");
    let mut app = server.connect_as("postgres", "app");
    let error = app.fails("42501", DRAW);
    admin.run(error.hint().unwrap().strip_prefix("Its owner can run ").unwrap());
    assert_eq!(app.int(DRAW), 1);
    app.fails("42501", "SELECT leaf_catalog._leaf_follow('s', 500, NULL)");
    app.fails("25006", &format!("SET TRANSACTION READ ONLY; {DRAW}"));
    admin.run("REVOKE ALL ON s FROM app; GRANT INSERT ON leaf_catalog.id_segment TO app");
    app.fails("42501", DRAW);
    app.fails("42501", "INSERT INTO id_segment (biz_tag, sequence, max_id) VALUES ('mine', 'public.s', 99)");

    // A made-up row shows nothing of the sequence.
    let row = admin.text("SELECT to_jsonb(t) || '{\"lifetime\": 1}' FROM leaf_catalog.id_segment t");
    let state = format!(
        "SELECT last_id FROM leaf_catalog._leaf_state(jsonb_populate_record(NULL::leaf_catalog.id_segment, '{row}'))"
    );
    assert_eq!(app.text(&state), "∅");
}

#[test]
fn its_tag_shows_follows_a_rename_and_goes_with_it() {
    let (_server, mut db) = Server::with("CREATE SEQUENCE s");
    assert_says(&db.fails("55000", "SELECT leaf_last_id('s')"), "public.s");
    db.run(&format!("{DRAW}; ALTER SEQUENCE s RENAME TO r; CREATE SEQUENCE s"));
    assert_eq!(
        db.text("SELECT leaf_nextval('r'), leaf_last_id('r'), leaf_last_id('r'::regclass), leaf_nextval('s')"),
        "2|2|2|1"
    );
    assert_eq!(db.rows("SELECT biz_tag, last_id FROM leaf_status ORDER BY 1"), ["public.r|2", "public.s|1"]);
    db.run("BEGIN; DROP SEQUENCE r; ROLLBACK; DROP SEQUENCE s");
    assert_eq!(db.text("SELECT count(*), leaf_nextval('r') FROM id_segment"), "1|3");
    assert_eq!(db.rows("SELECT leaf_export()"), [""; 0]);
}

#[test]
fn a_transaction_that_holds_the_sequence_draws_past_a_queued_alter() {
    let (server, mut db) = Server::with("CREATE SEQUENCE s");
    db.run("BEGIN; SELECT nextval('s')");
    let alter = server.connect().start("ALTER SEQUENCE s CACHE 1");
    db.until_waiting(&alter, "Lock");
    assert_eq!(within(10, || db.int(&format!("{DRAW} FROM generate_series(1, 3000)"))), 3001);
    db.run("COMMIT");
    alter.rows();
    assert!(db.int(DRAW) > 3001);
}

#[test]
fn a_cache_gives_each_connection_its_own_run_until_the_counter_is_moved() {
    let (server, mut db) = Server::with("CREATE SEQUENCE s CACHE 100; SELECT leaf_create_tag('t', cache => 100)");
    for (draw, advance) in
        [(DRAW, "SELECT setval('s', 5000)"), ("SELECT leaf_next_id('t')", "SELECT leaf_advance('t', 5000)")]
    {
        let mut other = server.connect();
        assert_eq!([db.int(draw), other.int(draw), db.int(draw), other.int(draw)], [1, 101, 2, 102]);
        assert_eq!(db.int(&format!("{draw} FROM generate_series(1, 1098)")), 1200);
        assert_eq!(other.int(draw), 103);
        db.run(advance);
        assert_eq!(other.int(draw), 5001);

        let load = Load::start(server.connections(4), &format!("{draw} FROM generate_series(1, 730)"));
        load.advance(100);
        assert_distinct(load.finish());
    }
    db.fails("22023", "SELECT leaf_create_tag('u', cache => 0)");
}

#[test]
fn a_clone_from_before_the_first_draw_skips_unless_its_sequence_is_set() {
    let (server, mut admin) = Server::with("");
    server.database("base").run("CREATE TABLE o (id bigserial); SELECT leaf_adopt('o', 'id')");
    let mut first_id = |name: &str, reset: &str| {
        admin.run(&format!("CREATE DATABASE {name} TEMPLATE base"));
        let mut clone = server.connect_as(name, "postgres");
        clone.run(reset);
        clone.int("INSERT INTO o DEFAULT VALUES RETURNING id")
    };
    assert!(first_id("copy", "") > 10_000_000);
    assert_eq!(first_id("test", "SELECT setval('o_id_seq', 1, false)"), 1);
    assert!(server.log().contains("tag \"public.o_id_seq\" is a copy"));
}

#[test]
fn only_a_restart_on_the_copy_itself_cancels_its_skip() {
    let (server, mut db) = Server::with("CREATE SEQUENCE s; CREATE SEQUENCE a; CREATE SEQUENCE b; CREATE SEQUENCE c");
    const ALL: &str = "SELECT leaf_nextval(name::regclass) FROM unnest('{s,a,b,c}'::text[]) name";
    db.run(ALL);
    db.run("ALTER SEQUENCE s RESTART; SELECT setval('a', 5000, false)");
    let mut copy = server.plain_backup();
    copy.start();
    let mut copy = copy.connect();
    copy.run("SELECT setval('b', 2, false); ALTER SEQUENCE c RESTART WITH 5000");
    assert!(copy.ints(ALL).iter().all(|&id| id > 10_000_000));
}
