//! Locks that get in the worker's way.

use leaf_id_tests::*;
use nix::sys::signal::Signal;

use crate::{NEXT, TAG, assert_says};

const HOLD: &str = "BEGIN; SELECT FROM id_segment WHERE biz_tag = 't' FOR UPDATE";

#[test]
fn a_held_row_makes_no_caller_wait_at_100000_draws_a_second() {
    let (server, mut db) = Server::with(TAG);
    let load = Load::start(
        server.connections(1),
        "SELECT count(leaf_next_id('t')), pg_sleep(0.01) FROM generate_series(1, 1100)",
    );
    db.until("SELECT effective_step >= 512000 FROM leaf_status");
    let stalls = db.status("t", "stalls");
    for statements in [20, 200] {
        // Each hold spans the end of a segment.
        db.run("SELECT leaf_next_range('t', greatest(current_remaining - 15000, 1)) FROM leaf_status");
        db.until("SELECT standby_remaining > 0 FROM leaf_status");
        db.run(HOLD);
        load.advance(statements);
        db.run("COMMIT");
    }
    load.finish();
    assert_eq!(db.status("t", "stalls"), stalls);
}

#[test]
fn two_connections_stay_in_order_while_the_refill_is_delayed() {
    let (server, mut holder) = Server::with("SELECT leaf_create_tag('t', step => 10, max_step => 10)");
    let (mut a, mut b) = (server.connect(), server.connect());
    let mut drawn = vec![a.next("t")];
    holder.until("SELECT standby_remaining = 10 FROM leaf_status");
    holder.run(HOLD);
    drawn.extend((0..19).map(|turn| if turn % 2 == 0 { b.next("t") } else { a.next("t") }));
    let waiting = a.start(NEXT);
    holder.until_waiting(&waiting, "Lock");
    holder.run("COMMIT");
    drawn.extend([waiting.rows()[0].parse().unwrap(), b.next("t")]);
    assert!(drawn.into_iter().eq(1..=22));
}

#[test]
fn every_wait_for_a_lock_can_be_ended() {
    let (server, mut holder) = Server::with(TAG);
    for (lock, cause) in [
        (HOLD, "its row"),
        ("BEGIN; LOCK id_segment IN SHARE MODE", "lock on id_segment"),
        ("BEGIN; LOCK id_segment", "lock on id_segment"),
    ] {
        holder.run(lock);
        let mut db = server.connect();
        assert_says(&within(10, || db.fails("55P03", &format!("SET leaf_id.wait_timeout = '500ms'; {NEXT}"))), cause);
        db.run("SET statement_timeout = '200ms'");
        within(10, || db.fails("57014", NEXT));
        db.run("RESET statement_timeout");
        let waiting = db.start(NEXT);
        holder.until_waiting(&waiting, "Lock");
        holder.run(&format!("SELECT pg_cancel_backend({})", waiting.pid));
        waiting.fails("57014");
        holder.run("ROLLBACK");
    }
    assert_eq!(holder.int(NEXT), 1);
}

#[test]
fn one_blocked_tag_delays_no_other() {
    let (server, mut db) =
        Server::with("SELECT leaf_create_tag('t'), leaf_create_tag('free', step => 10, max_step => 10)");
    let mut holder = server.connect();
    holder.run(HOLD);
    let waiting = server.connect().start(NEXT);
    db.until_waiting(&waiting, "Lock");
    assert!(db.draw("free", 1000).into_iter().eq(1..=1000));
    assert!(!waiting.is_done());
    holder.run("COMMIT");
    assert_eq!(waiting.rows(), ["1"]);
}

#[test]
fn a_lock_cycle_through_the_worker_is_a_deadlock() {
    let (server, mut holder) =
        Config::test().set("deadlock_timeout = 200ms").start().and("SELECT leaf_create_tag('t'); CREATE TABLE o ()");
    let mut drawer = server.connect();
    drawer.run("BEGIN; LOCK o");
    holder.run(HOLD);
    let waiting = [drawer.start(NEXT), holder.start("LOCK o")];
    let codes =
        waiting.map(|pending| pending.outcome().0.err().and_then(|error| Some(error.code()?.code().to_owned())));
    assert_eq!(codes.into_iter().flatten().collect::<Vec<_>>(), ["40P01"]);
}

#[test]
fn a_transaction_that_has_drawn_does_not_hold_up_vacuum_full() {
    let (server, mut db) = Server::with("SELECT leaf_create_tag('t', step => 10, max_step => 10)");
    db.run("BEGIN");
    assert_eq!(db.next("t"), 1);
    within(10, || server.connect().run("VACUUM FULL leaf_catalog.id_segment"));
    assert!(db.draw("t", 100).into_iter().eq(2..=101));
}

#[test]
fn a_cycle_through_a_queued_vacuum_full_is_a_deadlock_too() {
    let (server, mut db) = Config::test().set("deadlock_timeout = 200ms").start().and(TAG);
    db.run("BEGIN; SELECT FROM id_segment");
    let vacuum = server.connect().start("VACUUM FULL leaf_catalog.id_segment");
    db.until_waiting(&vacuum, "Lock");
    within(10, || db.fails("40P01", NEXT));
    db.run("ROLLBACK");
    vacuum.rows();
    assert_eq!(db.next("t"), 1);
}

#[test]
fn a_foreign_key_to_the_table_blocks_nothing() {
    let (server, mut db) =
        Server::with("SELECT leaf_create_tag('t'); CREATE TABLE uses (tag text REFERENCES leaf_catalog.id_segment)");
    db.run("BEGIN; INSERT INTO uses VALUES ('t')");
    assert_eq!(server.connect().next("t"), 1);
}

#[test]
fn a_statement_timeout_is_not_mistaken_for_the_wait_timeout() {
    let (server, mut db) = Server::with(TAG);
    db.run("BEGIN; LOCK id_segment");
    let mut caller = server.connect();
    caller.run("SET statement_timeout = '1s'; SET leaf_id.wait_timeout = '1s'");
    let call = caller.start(NEXT);
    db.until_waiting(&call, "Lock");
    // Both expire while the caller is not running.
    assert!(server.signal(call.pid, Signal::SIGSTOP));
    db.until(&format!(
        "SELECT clock_timestamp() - waitstart > '1.1s' FROM pg_locks WHERE pid = {} AND NOT granted",
        call.pid
    ));
    assert!(server.signal(call.pid, Signal::SIGCONT));
    call.fails("57014");
}

#[test]
fn serializable_transactions_on_different_tags_both_commit() {
    let (server, _) = Server::with("SELECT leaf_create_tag(tag), leaf_next_id(tag) FROM unnest('{a,b}'::text[]) tag");
    for change in [
        "leaf_advance('?', 5000)",
        "leaf_create_tag('new ?')",
        "leaf_grant('?', 'public')",
        "leaf_revoke('?', 'public')",
        "leaf_restart('?')",
        "leaf_drop_tag('new ?')",
    ] {
        let mut pair = [("a", server.connect()), ("b", server.connect())];
        pair.iter_mut().for_each(|(_, db)| db.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1"));
        for (tag, db) in &mut pair {
            db.run(&format!("SELECT {}, leaf_next_id('{tag}')", change.replace('?', tag)));
        }
        pair.iter_mut().for_each(|(_, db)| db.run(&format!("COMMIT -- {change}")));
    }
}

/// A server whose lock table has taken all spare shared memory before anything has loaded the library.
fn overflowed(libraries: &str) -> (Server, Db) {
    let settings = format!("max_connections = 60\nshared_preload_libraries = '{libraries}'");
    let (mut server, _) = Config::test().set(&settings).start().and(TAG);
    let mut db = server.restart(Stop::Fast);
    db.fails("53200", "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 1000000) n");
    // Whether a few bytes are left over depends on the build and on the table's size.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/use_up_shmem.c");
    db.run(&format!("LOAD '{}'", Installation::from_environment().build_library(source.as_ref()).display()));
    (server, db)
}

#[test]
fn an_overflow_of_the_lock_table_before_the_first_draw_is_survived_or_explained() {
    let (mut server, mut db) = overflowed("");
    if Installation::from_environment().major() >= 17 {
        assert_eq!([db.int(NEXT), server.connect().int(NEXT)], [1, 2]);
    } else {
        for mut db in [db, server.connect()] {
            assert_says(&db.fails("53200", NEXT), "shared_preload_libraries");
        }
        assert_eq!(server.restart(Stop::Fast).int(NEXT), 1);
    }
    assert_eq!(overflowed("leaf_id").1.int(NEXT), 1);
}
