//! Transactions that hold a tag's row, and so reserve for themselves.

use leaf_id_tests::*;

use crate::{MAX_ID, NEXT, TAG};

const MIGRATION: &str = "CREATE EXTENSION leaf_id; SELECT leaf_create_tag('t');
    CREATE TABLE o (id bigint PRIMARY KEY DEFAULT leaf_next_id('t'), n int); INSERT INTO o (n) SELECT generate_series(1, 50000)";

#[test]
fn a_whole_migration_runs_in_one_transaction() {
    let (server, mut db) = Server::with("DROP EXTENSION leaf_id");
    db.run(&format!("BEGIN; {MIGRATION}; ROLLBACK"));
    db.run(&format!("BEGIN; {MIGRATION}; COMMIT"));
    assert_eq!(db.text("SELECT min(id), max(id) FROM o"), "1|50000");
    assert_eq!([server.connect().next("t"), db.next("t")], [50_001, 50_002]);
}

#[test]
fn a_savepoints_rollback_undoes_its_reservation_and_reuses_nothing() {
    let (mut server, mut db) = Server::with("BEGIN; SELECT leaf_create_tag('t', step => 10, max_step => 10)");
    let mut drawn = db.draw("t", 5);
    db.run("SAVEPOINT s");
    drawn.extend(db.draw("t", 30));
    db.run("ROLLBACK TO s");
    assert_eq!(db.int(MAX_ID), 10);
    drawn.extend(db.draw("t", 2));
    db.run("COMMIT");
    drawn.push(server.restart(Stop::Immediate).next("t"));
    assert_rising(&drawn);
}

#[test]
fn no_one_else_draws_from_a_private_reservation() {
    let (server, mut db) = Server::with(TAG);
    let mut other = server.connect();
    assert_eq!(other.next("t"), 1);
    db.run("BEGIN; SELECT leaf_advance('t', 5000)");
    assert_eq!(db.draw("t", 3), [5001, 5002, 5003]);
    let waiting = other.start(NEXT);
    db.until_waiting(&waiting, "Lock");
    db.run("ROLLBACK");
    let next: i64 = waiting.rows()[0].parse().unwrap();
    assert!(next > 5003 && db.int(MAX_ID) >= next);
}

#[test]
fn every_kind_of_own_lock_lets_a_transaction_draw() {
    let (_server, mut db) = Server::with("SELECT leaf_create_tag('t', step => 10, max_step => 10)");
    let mut drawn = Vec::new();
    for lock in [
        "SELECT FROM id_segment FOR UPDATE",
        "SELECT FROM id_segment FOR NO KEY UPDATE",
        "SELECT FROM id_segment FOR KEY SHARE",
        "UPDATE id_segment SET description = 'x'",
        "LOCK id_segment",
        "LOCK id_segment IN SHARE MODE",
    ] {
        for end in ["COMMIT", "ROLLBACK"] {
            db.run(&format!("BEGIN; {lock}"));
            drawn.extend(db.draw("t", 45));
            db.run(end);
        }
    }
    assert_rising(&drawn);
}

#[test]
fn a_draw_behind_the_callers_own_share_lock_fails_at_once() {
    let (_server, mut db) = Server::with(TAG);
    db.run("BEGIN; SELECT FROM id_segment FOR SHARE");
    crate::assert_says(&within(5, || db.fails("55P03", NEXT)), "share lock");
}

#[test]
fn rolled_back_draws_stay_drawn_across_a_clean_restart() {
    let (mut server, mut db) = Server::with(TAG);
    assert_eq!(db.int("BEGIN; SELECT FROM id_segment FOR UPDATE; SELECT max(leaf_next_id('t')) FROM generate_series(1, 50); ROLLBACK"), 50);
    assert_eq!(server.restart(Stop::Fast).next("t"), 51);
}

#[test]
fn a_prepared_transaction_gives_up_its_private_segment() {
    let (server, mut db) = Config::test().set("max_prepared_transactions = 2").start().and(TAG);
    let mut drawn = Vec::new();
    for end in ["COMMIT", "ROLLBACK"] {
        db.run("BEGIN; UPDATE id_segment SET max_id = max_id + 1");
        drawn.extend(db.draw("t", 5));
        db.run("PREPARE TRANSACTION 'p'");
        let waiting = db.start(NEXT);
        let mut other = server.connect();
        other.until_waiting(&waiting, "Lock");
        other.run(&format!("{end} PREPARED 'p'"));
        let (rows, same) = waiting.outcome();
        drawn.push(rows.unwrap()[0].parse().unwrap());
        db = same;
        assert!(db.int(MAX_ID) >= drawn[drawn.len() - 1]);
    }
    assert_rising(&drawn);
}

#[test]
fn what_a_committed_transaction_drew_survives_a_crash_even_from_a_rolled_back_savepoint() {
    let config = Config::test()
        .set("synchronous_commit = off")
        .set("wal_writer_delay = 10s")
        .set("max_prepared_transactions = 1");
    let (mut server, mut db) = config.start().and("");
    for (tag, end) in [("a", "ROLLBACK TO s; COMMIT"), ("b", "COMMIT"), ("c", "ROLLBACK TO s; PREPARE TRANSACTION 'p'")]
    {
        assert_eq!(
            db.int(&format!(
                "BEGIN; SELECT leaf_create_tag('{tag}'); SAVEPOINT s; SELECT leaf_next_id('{tag}'); {end}"
            )),
            1
        );
        db = server.restart(Stop::Immediate);
        db.attempt("COMMIT PREPARED 'p'").ok();
        assert!(db.next(tag) > 1, "{end}");
    }
}

#[test]
fn a_cache_does_not_outlive_the_private_reservation_that_filled_it() {
    let (mut server, mut db) = Server::with("SELECT leaf_create_tag('t', cache => 100)");
    db.run(&format!("BEGIN; UPDATE id_segment SET description = 'held'; {NEXT}; ROLLBACK"));
    let committed = db.int(NEXT);
    assert!(server.restart(Stop::Immediate).int(NEXT) > committed);
}
