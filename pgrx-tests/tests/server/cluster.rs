//! Shards that lease from a coordinator.

mod retries;

use leaf_id_tests::*;

use crate::{NEXT, TAG, assert_says};

const KINDS: &str = "SELECT leaf_create_tag('t', increment => 3), leaf_create_snowflake('s'), leaf_create_opaque('o'), leaf_create_code('c'),
    leaf_create_format('ever', 'E{node:1}{seq:9}'), leaf_create_format('day', '{yyMMdd}{node:2}{seq:6}', scramble => true)";
const ATTACH_KINDS: &str = "SELECT leaf_attach(tag, 'coordinator', 1000) FROM unnest('{t,s,o,c,ever,day}'::text[]) tag";
const DRAW_KINDS: &str = "SELECT unnest(ARRAY['t' || leaf_next_id('t'), 's' || leaf_next_id('s'), 'o' || leaf_next_id('o'), leaf_next_no('c'),
    leaf_next_no('ever'), leaf_next_no('day')]) FROM generate_series(1, 3000)";

/// A shard with no node number of its own.
fn shard(coordinators: &[&Server], setup: &str) -> (Server, Db) {
    let ports: Vec<u16> = coordinators.iter().map(|coordinator| coordinator.port).collect();
    let (server, mut db) = Config::test().set("leaf_id.node_id = -1").start().and(&link(&ports));
    db.run(setup);
    (server, db)
}

#[test]
fn shards_a_clone_and_the_coordinator_never_share_a_value_of_any_kind() {
    let (coordinator, mut db) = Server::with(KINDS);
    let (first, mut a) = shard(&[&coordinator], ATTACH_KINDS);
    let (_second, mut b) = shard(&[&coordinator], ATTACH_KINDS);
    let mut drawn = [db.rows(DRAW_KINDS), a.rows(DRAW_KINDS), b.rows(DRAW_KINDS)].concat();
    let code = a.next_no("c");
    assert_eq!(
        [&mut b, &mut db].map(|db| db.text(&format!("SELECT canonical FROM leaf_decode_no('c', '{code}')"))),
        [code.clone(), code]
    );

    let clone = first.standby();
    let mut cloned = clone.promote();
    drawn.extend([cloned.rows(DRAW_KINDS), a.rows(DRAW_KINDS)].concat());
    assert_distinct(drawn);
    assert_distinct([&mut a, &mut b, &mut cloned].map(|db| db.status("s", "node")).into());
    assert!(clone.log().contains("dropped its stock and node number"));
}

#[test]
fn sixteen_can_attach_at_the_same_moment() {
    let (coordinator, _) = Server::with("SELECT leaf_create_format('f', '{node:2}{seq:9}')");
    let (shards, _) = Server::with("");
    let mut connections: Vec<Db> = (0..16).map(|n| shards.database(&format!("shard{n}"))).collect();
    connections.iter_mut().for_each(|db| db.run(&link(&[coordinator.port])));
    let attaching: Vec<_> = connections
        .into_iter()
        .map(|db| db.start("SELECT leaf_attach('f', 'coordinator'); SELECT leaf_next_no('f')"))
        .collect();
    let numbers: Vec<String> = attaching.into_iter().map(|pending| pending.rows().remove(1)).collect();
    assert_distinct(numbers.iter().map(|number| &number[..2]).collect());
    assert_distinct(numbers.iter().map(|number| &number[2..]).collect());
}

#[test]
fn node_numbers_avoid_the_coordinators_and_run_out_with_an_error() {
    let (coordinator, mut db) = Server::with("SELECT leaf_create_snowflake('s', node_bits => 2)");
    db.run("SET leaf_id.node_id = 2; SELECT leaf_next_id('s')");
    coordinator.alter("leaf_id.node_id", "1");
    let (_shard, mut shard) = shard(&[&coordinator], "");
    let attach = "SELECT leaf_drop_tag('s', true), leaf_attach('s', 'coordinator'); SELECT node FROM leaf_decode_id('s', leaf_next_id('s'))";
    assert_eq!([shard.int(attach), shard.int(attach)], [3, 0]);
    shard.fails("2200H", attach);
    assert_says(&db.fails("55000", "SET leaf_id.node_id = 3; SELECT leaf_next_id('s')"), "leased node number 3");
}

#[test]
fn a_shard_lives_on_its_stock_through_an_outage_and_its_own_restarts_then_recovers() {
    let (mut coordinator, _) = Server::with("SELECT leaf_create_tag('t', step => 100), leaf_create_snowflake('s')");
    let (mut server, mut db) =
        shard(&[&coordinator], "SELECT leaf_attach('t', 'coordinator', 10000), leaf_attach('s', 'coordinator')");
    assert_eq!(db.status("t", "stock_remaining"), 10_000);
    coordinator.stop(Stop::Fast);

    let mut drawn = db.draw("t", 3000);
    drawn.extend(server.restart(Stop::Fast).draw("t", 3000));
    assert!(drawn.iter().copied().eq(1..=6000));
    let mut db = server.restart(Stop::Immediate);
    db.run("SET leaf_id.wait_timeout = '1s'");
    drawn.extend(std::iter::from_fn(|| db.attempt(NEXT).ok()?[0].parse::<i64>().ok()));
    assert_eq!(drawn.last(), Some(&10_000));

    let error = db.fails("55P03", NEXT);
    ["\"coordinator\"", "Connection refused"].into_iter().for_each(|words| assert_says(&error, words));
    assert!(db.is("SELECT stock_remaining = 0 AND refill_failures > 0 AND last_failure ~ 'refused' FROM leaf_status WHERE biz_tag = 't'"));
    assert!(db.rows("SELECT severity, code FROM leaf_check()").contains(&"critical|stock_low".to_owned()));
    assert!(db.next("s") > 0);

    coordinator.start();
    db.until("SELECT stock_remaining > 0 OR current_remaining > 0 FROM leaf_status WHERE biz_tag = 't'");
    assert_eq!(db.next("t"), 10_001);
}

#[test]
fn a_hanging_coordinator_delays_neither_drawing_nor_a_stop() {
    let (coordinator, _) = Server::with(TAG);
    let (mut server, mut db) = shard(
        &[&coordinator],
        "SELECT leaf_attach('t', 'coordinator', 100000), leaf_create_tag('local', step => 10, max_step => 10)",
    );
    coordinator.freeze(true);
    db.draw("t", 60_000);
    db.until("SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'leaf_id lease'");
    within(2, || (db.draw("t", 20_000), db.draw("local", 500)));
    let mut db = within(10, || server.restart(Stop::Fast));
    assert_eq!(db.next("t"), 80_001);
    assert!(within(15, || db.attempt("SELECT leaf_attach('other', 'coordinator')")).is_err());

    coordinator.freeze(false);
    assert_rising(&db.draw("t", 200_000));
}

#[test]
fn a_coordinators_failover_repeats_nothing() {
    let (mut primary, mut db) =
        Server::with("SELECT leaf_create_tag('t', failover_gap => 0), leaf_create_snowflake('s')");
    let standby = primary.standby();
    primary.alter("synchronous_standby_names", "*");
    db.until("SELECT sync_state = 'sync' FROM pg_stat_replication");
    let attach = "SELECT leaf_attach('t', 'coordinator', 2000), leaf_attach('s', 'coordinator')";
    let (first, mut a) = shard(&[&standby, &primary], attach);
    let load = Load::start(first.connections(2), "SELECT leaf_next_id('t') FROM generate_series(1, 100)");
    load.advance(100);
    primary.stop(Stop::Immediate);
    standby.promote();
    load.advance(100);

    let (_second, mut b) = shard(&[&primary, &standby], attach);
    assert_distinct([load.finish(), b.rows("SELECT leaf_next_ids('t', 5000)")].concat());
    assert_ne!(a.status("s", "node"), b.status("s", "node"));
}

#[test]
fn no_lease_is_given_that_the_coordinators_standby_lacks() {
    let (coordinator, _) = Server::with("SELECT leaf_create_snowflake('s')");
    coordinator.alter("synchronous_standby_names", "absent");
    let (_shard, db) = shard(&[&coordinator], "");
    assert_says(&db.start("SELECT leaf_attach('s', 'coordinator')").fails("55P03"), "synchronous standby");
    assert!(coordinator.connect().is("SELECT leased_nodes IS NULL FROM id_segment"));
}

#[test]
fn leases_are_taken_with_the_owners_rights_and_no_password_shows() {
    const PASSWORD: &str = "correct-horse";
    let (coordinator, mut upstream) = Config::test().password_for("lessee").start().and(&format!(
        "CREATE ROLE lessee LOGIN PASSWORD '{PASSWORD}'; SELECT leaf_create_tag('t'), leaf_create_code('c'), leaf_create_tag('closed');
         SELECT leaf_grant('t', 'lessee', lease => true), leaf_grant('c', 'lessee', lease => true)"
    ));
    let (server, mut admin) =
        shard(&[&coordinator], "CREATE ROLE app LOGIN; GRANT INSERT ON leaf_catalog.id_segment TO app");
    let mut app = server.connect_as("postgres", "app");
    let attach = |tag| format!("SELECT leaf_attach('{tag}', 'coordinator', 100)");
    app.fails("42704", &attach("t"));
    admin.run("CREATE USER MAPPING FOR app SERVER coordinator OPTIONS (user 'postgres')");
    app.fails("42501", &attach("t"));
    admin.run("GRANT USAGE ON FOREIGN SERVER coordinator TO app");
    app.fails("2F003", &attach("t"));
    admin.run(&format!(
        "ALTER USER MAPPING FOR app SERVER coordinator OPTIONS (SET user 'lessee', ADD password '{PASSWORD}')"
    ));
    app.fails("42501", &attach("closed"));
    assert_says(&app.fails("42501", &attach("c")), "key");
    app.run(&attach("t"));
    assert_rising(&admin.draw("t", 1000));

    // The superuser's own mapping would still work. It must not be used.
    upstream.run("ALTER ROLE lessee PASSWORD 'changed'");
    let error = admin.fails("55P03", "SET leaf_id.wait_timeout = '1s'; SELECT leaf_next_ids('t', 1000)");
    assert_says(&error, "password authentication failed");
    let shown = [
        format!("{error:?}"),
        server.log(),
        coordinator.log(),
        admin.rows("TABLE leaf_status; TABLE id_segment; SELECT leaf_check()").concat(),
    ];
    assert!(!shown.concat().contains(PASSWORD));
}

#[test]
fn what_cannot_be_attached_or_done_to_an_attached_tag_is_refused() {
    let (coordinator, _) = Server::with("SELECT leaf_create_tag('t'), leaf_create_format('day', '{yyMMdd}{seq:6}')");
    let (_shard, mut db) = shard(&[&coordinator], "SELECT leaf_attach('t', 'coordinator', 1000)");
    assert!(!db.is("SELECT leaf_attach('t', 'coordinator', if_not_exists => true)"));
    assert_says(&db.fails("42809", "SELECT leaf_attach('day', 'coordinator')"), "{node:N}");
    for (code, statement) in [
        ("42710", "SELECT leaf_attach('t', 'coordinator')"),
        ("42710", "SELECT leaf_create_tag('t', if_not_exists => true)"),
        ("42704", "SELECT leaf_attach('absent', 'coordinator')"),
        ("42704", "SELECT leaf_attach('u', 'no such server')"),
        ("22023", "SELECT leaf_attach('u', 'coordinator', 0)"),
        ("22023", "UPDATE id_segment SET max_id = max_id + step"),
        ("22023", "SELECT leaf_advance('t', 5000)"),
        ("22023", "SELECT leaf_next_range('t', 1001)"),
        ("42809", "SELECT leaf_restart('t')"),
    ] {
        db.fails(code, statement);
    }
    assert_eq!(db.text("SELECT leaf_next_range('t', 1000)"), "[1,1001)");
}

#[test]
fn a_shard_gets_a_tenth_of_a_small_range_and_hears_when_that_has_ended() {
    let (coordinator, mut db) = Server::with("SELECT leaf_create_tag('t', max_value => 60)");
    let (_shard, mut shard) = shard(&[&coordinator], "SELECT leaf_attach('t', 'coordinator')");
    assert!(db.draw("t", 54).into_iter().eq(7..=60));
    assert!(shard.draw("t", 6).into_iter().eq(1..=6));
    assert_says(&within(10, || shard.fails("2200H", NEXT)), "\"coordinator\"");
}

#[test]
fn a_shard_takes_no_lease_from_a_tag_that_has_started_again() {
    let (coordinator, mut upstream) = Server::with("SELECT leaf_create_tag('t'); SELECT leaf_advance('t', 1000000)");
    let (_shard, mut db) = shard(&[&coordinator], "SELECT leaf_attach('t', 'coordinator', 100)");
    upstream.run("SELECT leaf_restart('t')");
    db.draw("t", 100);
    assert_says(&db.fails("55P03", &format!("SET leaf_id.wait_timeout = '1s'; {NEXT}")), "has passed");
}

#[test]
fn a_restored_coordinator_clears_whole_leases_that_it_has_missed_even_in_a_small_range() {
    const ATTACH: &str = "SELECT leaf_attach('c', 'coordinator')";
    const FIRST: &str = "SELECT blocks[1] FROM id_segment";
    let (coordinator, mut db) = Server::with("SELECT leaf_create_code('c')");
    let (first, mut a) = shard(&[&coordinator], ATTACH);
    // The first lease is long past, so the rate says nothing of the next ones.
    db.run("UPDATE id_segment SET rate = 0, rate_seconds = 3600");
    let mut backup = coordinator.plain_backup();
    (0..3).for_each(|_| a.run(&format!("SELECT leaf_drop_tag('c'); {ATTACH}")));
    backup.start();
    assert!(shard(&[&backup], ATTACH).1.int(FIRST) >= first.connect().int("SELECT blocks[2] FROM id_segment"));
}

#[test]
fn a_dump_of_a_lone_tag_does_not_detach_a_shards() {
    let (coordinator, _) = Server::with(TAG);
    let (shard, mut db) = shard(&[&coordinator], "SELECT leaf_attach('t', 'coordinator')");
    let restored = shard.script_runner("postgres", &coordinator.dump_script(&["--data-only"])).output().unwrap();
    assert!(String::from_utf8_lossy(&restored.stderr).contains("Its upstream differs"));
    assert_eq!(db.text("SELECT upstream FROM id_segment"), "coordinator");
}
