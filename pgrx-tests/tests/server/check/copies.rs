//! What `leaf_check()` says of seals and skips, and of rows that came from elsewhere.

use leaf_id_tests::*;

use crate::TAG;

fn findings(db: &mut Db) -> Vec<String> {
    db.rows("SELECT severity, code, biz_tag FROM leaf_check() WHERE code !~ '^(stalls|refill_slow|clock_stepped_back|column_too_narrow|near_end)$'")
}

fn at_noon(setup: &str) -> (Server, Db) {
    let server = Config::test().fake_clock().start();
    server.stop_clock("2040-05-05 12:00:00");
    server.and(setup)
}

/// Evaluates each of `draws` so many times in the hour after noon.
fn draw_for_an_hour(server: &Server, draws: &[(&str, u32)]) {
    let mut db = server.connect();
    for minute in (5..60).step_by(6) {
        server.stop_clock(&format!("2040-05-05 12:{minute:02}:59"));
        for (draw, count) in draws {
            db.run(&format!("SELECT count({draw}) FROM generate_series(1, {count} / 10)"));
        }
    }
}

#[test]
fn a_seal_is_critical_until_its_hint_lifts_it() {
    let (_server, mut db) = Server::with(&format!("{TAG}; SELECT leaf_seal()"));
    db.fails("55P03", "SET leaf_id.wait_timeout = '300ms'; SELECT leaf_next_id('t')");
    assert_eq!(findings(&mut db), ["critical|sealed|t"]);
    db.run("BEGIN; SELECT leaf_restart('t'); COMMIT");
    let hint = db.text("SELECT hint FROM leaf_check()");
    db.run(hint.split_once("run ").unwrap().1);
    assert_eq!(findings(&mut db), [""; 0]);
}

#[test]
fn a_skip_shows_for_a_quarter_of_an_hour_and_the_sixth_for_a_day() {
    let (server, mut db) = at_noon(TAG);
    for count in 1..=6 {
        assert_eq!(findings(&mut db), [""; 0]);
        db.run("SELECT leaf_skip_ahead()");
        db.next("t");
        server.stop_clock(&format!("2040-05-05 {}:14:00", 11 + count));
        assert_eq!(findings(&mut db).last().unwrap(), "warning|skipped|t");
        server.stop_clock(&format!("2040-05-05 {}:00:00", 12 + count));
    }
    assert_eq!(findings(&mut db), ["warning|many_skips|t"]);
    server.stop_clock("2040-05-06 17:00:01");
    assert_eq!(findings(&mut db), [""; 0]);
}

#[test]
fn a_small_range_has_skipped_too_often_the_second_time() {
    let (_server, mut db) = Server::with(&format!(
        "{TAG}, leaf_create_tag('narrow'); CREATE TABLE o (t bigint DEFAULT leaf_next_id('t'), n integer DEFAULT leaf_next_id('narrow'))"
    ));
    for often in [&[][..], &["narrow"]] {
        db.run("SELECT leaf_skip_ahead()");
        db.run("INSERT INTO o DEFAULT VALUES");
        assert_eq!(db.rows("SELECT biz_tag FROM leaf_check() WHERE code = 'many_skips'"), often);
    }
}

#[test]
fn a_tag_that_no_skip_can_cover_is_found_and_more_so_with_an_asynchronous_standby() {
    let (server, mut db) = at_noon(
        "SELECT leaf_create_format('busy', '{yyyyMMdd}{seq:4}'), leaf_create_format('calm', '{yyyyMMdd}{seq:4}'),
                leaf_create_tag('fixed', failover_gap => 1000), leaf_create_tag('t')",
    );
    let draws = [
        ("leaf_next_no('busy')", 4000),
        ("leaf_next_no('calm')", 2000),
        ("leaf_next_id('fixed')", 2000),
        ("leaf_next_id('t')", 500_000),
    ];
    draw_for_an_hour(&server, &draws);
    assert_eq!(findings(&mut db), ["warning|skip_too_small|busy", "warning|skip_too_small|fixed"]);
    db.run("SELECT pg_create_physical_replication_slot('standby')");
    assert_eq!(findings(&mut db), ["warning|standby_exposed|busy", "warning|standby_exposed|fixed"]);
    server.alter("synchronous_standby_names", "*");
    assert_eq!(findings(&mut db), ["warning|skip_too_small|busy", "warning|skip_too_small|fixed"]);
}

#[test]
fn a_standby_is_exposed_though_it_is_named_if_the_database_commits_locally() {
    let (server, mut db) = at_noon(
        "SELECT leaf_create_tag('t', failover_gap => 1000); ALTER DATABASE postgres SET synchronous_commit = local",
    );
    db.run("SELECT pg_create_physical_replication_slot('standby')");
    server.alter("synchronous_standby_names", "*");
    draw_for_an_hour(&server, &[("leaf_next_id('t')", 2000)]);
    assert_eq!(findings(&mut server.connect()), ["warning|standby_exposed|t"]);
}

#[test]
fn a_skip_that_a_narrow_column_cuts_short_is_found() {
    let (server, mut db) = at_noon(&format!("{TAG}; CREATE TABLE o (id smallint DEFAULT leaf_next_id('t'))"));
    draw_for_an_hour(&server, &[("leaf_next_id('t')", 20_000)]);
    assert_eq!(findings(&mut db), ["warning|skip_too_small|t"]);
}

#[test]
fn loaded_ids_that_are_reserved_but_not_yet_drawn_are_found() {
    let (_server, mut db) =
        Server::with(&format!("{TAG}; CREATE TABLE o (id bigint PRIMARY KEY DEFAULT leaf_next_id('t'))"));
    db.run("INSERT INTO o DEFAULT VALUES; INSERT INTO o VALUES (2), (3), (500)");
    assert_eq!(findings(&mut db), ["critical|column_ahead|t"]);
    let hint = db.text("SELECT hint FROM leaf_check() WHERE code = 'column_ahead'");
    db.run(&hint);
    assert_eq!(db.int("INSERT INTO o DEFAULT VALUES RETURNING id"), 501);
}

#[test]
fn loaded_numbers_that_a_template_has_yet_to_give_are_found() {
    let (_server, mut db) = at_noon(
        "SELECT leaf_create_format('f', 'N{yyMMdd}-{seq:6}'); CREATE TABLE o (no text PRIMARY KEY DEFAULT leaf_next_no('f'))",
    );
    db.run("INSERT INTO o DEFAULT VALUES; INSERT INTO o VALUES ('N400504-000900'), ('other')");
    assert_eq!(findings(&mut db), [""; 0]);
    db.run("INSERT INTO o VALUES ('N400505-000002'), ('N400505-000003'), ('N400505-000500')");
    assert_eq!(findings(&mut db), ["critical|column_ahead|f"]);
    let hint = db.text("SELECT hint FROM leaf_check() WHERE code = 'column_ahead'");
    db.run(&hint);
    assert_eq!(db.text("INSERT INTO o DEFAULT VALUES RETURNING no"), "N400505-000501");
}

#[test]
fn a_publication_that_lacks_our_tables_is_found_and_its_hint_cures_it() {
    let (_server, mut db) = Server::with(&format!(
        "{TAG}; CREATE TABLE o (id bigint DEFAULT leaf_next_id('t')); CREATE PUBLICATION p FOR TABLES IN SCHEMA public"
    ));
    assert_eq!(findings(&mut db), ["warning|unpublished|∅"]);
    let hint = db.text("SELECT hint FROM leaf_check()");
    db.run(&hint);
    assert_eq!(findings(&mut db), [""; 0]);
}
