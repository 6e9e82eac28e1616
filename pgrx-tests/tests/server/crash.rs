//! Stops and crashes.

use leaf_id_tests::*;

use crate::{MAX_ID, NEXT, TAG};

/// A sequence runs beside the tag, for the table in docs/guarantees.md.
#[test]
fn a_crash_repeats_nothing_that_an_open_transaction_drew_where_nextval_repeats_all() {
    let config =
        Config::test().set("synchronous_commit = off").set("wal_writer_delay = 10s").set("bgwriter_lru_maxpages = 0");
    let (mut server, mut db) = config.start().and("SELECT leaf_create_tag('t'); CREATE SEQUENCE s");
    db.run("CHECKPOINT");
    db.run("BEGIN");
    let ours = db.draw("t", 5000);
    // Commits elsewhere would flush the sequence's WAL too, so let our prefetch finish first.
    db.until("SELECT standby_remaining > 0 FROM leaf_status");
    let theirs = db.ints("SELECT nextval('s') FROM generate_series(1, 5000)");

    let mut db = server.restart(Stop::Immediate);
    assert!(db.next("t") > ours[4999]);
    let repeated = theirs[4999] - db.int("SELECT nextval('s')") + 1;
    println!("nextval repeats {repeated} of 5000");
    assert!(repeated > 0);
}

#[test]
fn a_crash_skips_two_segments_at_most() {
    let (mut server, mut db) = Server::with("SELECT leaf_create_tag('t', step => 100, max_step => 100)");
    db.draw("t", 250);
    server.kill(db.pid);
    assert!((251..=451).contains(&server.connect().next("t")));
}

#[test]
fn a_clean_restart_or_a_new_connection_skips_nothing() {
    let (mut server, mut db) = Server::with("SELECT leaf_create_tag('t'), leaf_create_tag('odd', increment => 2)");
    db.draw("t", 27);
    db.draw("odd", 2000);
    let mut db = server.restart(Stop::Fast);
    assert_eq!(db.int(MAX_ID), 27);
    assert_eq!([db.next("t"), db.next("odd"), server.connect().next("t")], [28, 4001, 29]);
    drop(db);
    assert_eq!(server.restart(Stop::Smart).next("t"), 30);
}

#[test]
fn a_fast_stop_under_load_leaves_max_id_above_all_that_was_drawn() {
    let (mut server, _) = Server::with(TAG);
    let mut drawn = Vec::new();
    for _ in 0..10 {
        let load = Load::start(server.connections(4), "SELECT leaf_next_id('t') FROM generate_series(1, 200)");
        load.advance(50);
        server.stop(Stop::Fast);
        drawn.extend(load.salvage());
        server.start();
        assert!(server.connect().int(MAX_ID) >= *drawn.iter().max().unwrap());
    }
    assert_distinct(drawn);
}

#[test]
fn a_lock_in_the_way_does_not_hold_up_a_stop() {
    let (mut server, mut db) = Config::test().set("max_prepared_transactions = 1").start().and(TAG);
    db.int(NEXT);
    db.run("BEGIN; SELECT FROM id_segment FOR UPDATE; PREPARE TRANSACTION 'p'");
    let mut db = within(10, || server.restart(Stop::Fast));
    db.run("COMMIT PREPARED 'p'");
    assert_eq!(db.int(NEXT), 1001);
}
