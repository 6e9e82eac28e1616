//! What is particular to numbering at commit.

use leaf_id_tests::*;

use super::{assert_gapless, bind, numbers, shops};

#[test]
fn no_one_waits_before_the_commit_and_numbers_follow_the_commits() {
    let (server, mut db) = Server::with(&shops(true));
    let mut long = server.connect();
    long.run("BEGIN; INSERT INTO o VALUES (1, 'a'), (2, 'a')");
    db.run("SET lock_timeout = '10s'; INSERT INTO o VALUES (3, 'a')");
    long.run("COMMIT");
    assert_eq!(numbers(&mut db), "a2 a3 a1");
}

#[test]
fn a_row_is_numbered_as_its_transaction_leaves_it() {
    let (_server, mut db) = Server::with(&shops(true));
    db.run(
        "BEGIN; INSERT INTO o SELECT id, 'a' FROM generate_series(1, 5) id;
         DELETE FROM o WHERE id = 1; UPDATE o SET shop = 'b' WHERE id = 2; UPDATE o SET note = repeat('x', 9000) WHERE id = 3;
         SAVEPOINT p; DELETE FROM o WHERE id = 4; UPDATE o SET shop = 'c' WHERE id = 5; ROLLBACK TO p; COMMIT",
    );
    assert_eq!(numbers(&mut db), "b1 a1 a2 a3");
    assert_eq!(assert_gapless(&mut db), 4);
}

#[test]
fn set_constraints_numbers_early() {
    let (_server, mut db) = Server::with(&shops(true));
    db.run("BEGIN; INSERT INTO o VALUES (1, 'a'); SAVEPOINT p; SET CONSTRAINTS ALL IMMEDIATE; INSERT INTO o VALUES (2, 'a')");
    assert_eq!(numbers(&mut db), "a1 a2");
    db.run("ROLLBACK TO p; INSERT INTO o VALUES (3, 'a')");
    assert_eq!(numbers(&mut db), "a? a?");
    db.run("COMMIT");
    assert_eq!(numbers(&mut db), "a1 a2");
}

#[test]
fn the_commit_fails_rather_than_leave_a_row_without_its_number() {
    let (_server, mut db) = Server::with(&shops(true));
    for (code, body) in [
        ("27000", "RETURN NULL"),
        ("27000", "RETURN OLD"),
        ("27000", "NEW.n := 9; RETURN NEW"),
        ("P0001", "RAISE 'no'"),
    ] {
        db.run(&format!(
            "CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$;
             CREATE OR REPLACE TRIGGER meddle BEFORE UPDATE ON o FOR EACH ROW EXECUTE FUNCTION meddle()"
        ));
        db.fails(code, "INSERT INTO o VALUES (1, 'a')");
    }
    db.run("DROP TRIGGER meddle ON o; CREATE RULE frozen AS ON UPDATE TO o DO INSTEAD NOTHING");
    db.fails("0A000", "INSERT INTO o VALUES (1, 'a')");
    db.run("DROP RULE frozen ON o; INSERT INTO o VALUES (1, 'a')");
    assert_eq!(numbers(&mut db), "a1");
}

#[test]
fn users_triggers_and_constraints_see_the_number() {
    let (_server, mut db) = Server::with(&shops(true));
    db.run(
        "CREATE TABLE outbox (n bigint); ALTER TABLE o ADD CHECK (n < 3);
         CREATE FUNCTION send() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO outbox VALUES (NEW.n); RETURN NULL; END';
         CREATE TRIGGER send AFTER UPDATE OF n ON o FOR EACH ROW EXECUTE FUNCTION send()",
    );
    db.run("INSERT INTO o VALUES (1, 'a'), (2, 'a')");
    db.fails("23514", "INSERT INTO o VALUES (3, 'a')");
    assert_eq!(db.ints("TABLE outbox"), [1, 2]);
}

#[test]
fn the_period_is_that_of_the_commit() {
    let (server, mut db) = Config::test().fake_clock().start().and(
        "SELECT leaf_create_series('s', '{yyyy}-{seq}', time_zone => 'UTC'); CREATE TABLE i (no text);
         SELECT leaf_bind('i', 'no', 's', at_commit => true)",
    );
    server.stop_clock("2030-12-31 23:59:59");
    db.run("INSERT INTO i DEFAULT VALUES");
    db.run("BEGIN; INSERT INTO i DEFAULT VALUES");
    server.stop_clock("2031-01-01 00:00:01");
    db.run("COMMIT");
    assert_eq!(db.rows("SELECT no FROM i ORDER BY 1"), ["2030-1", "2031-1"]);
}

#[test]
fn unbinding_first_numbers_the_rows_that_await_it() {
    let (_server, mut db) = Server::with(&shops(true));
    db.run("BEGIN; INSERT INTO o VALUES (1, 'a'); SELECT leaf_unbind('o', 'n'); INSERT INTO o VALUES (2, 'a'); COMMIT");
    assert_eq!(numbers(&mut db), "a1 a?");
}

#[test]
fn detaching_a_partition_leaves_no_row_without_its_number() {
    const INSERT: &str = "BEGIN; INSERT INTO o VALUES (1, 'a'); SAVEPOINT p; INSERT INTO o VALUES (2, 'a')";
    const DETACH: &str = "ALTER TABLE o DETACH PARTITION part";
    let (_server, mut db) = Server::with(&format!(
        "SELECT leaf_create_series('s'); CREATE TABLE o (id int, shop text, n bigint) PARTITION BY RANGE (id);
         CREATE TABLE part PARTITION OF o DEFAULT; {}",
        bind(true)
    ));
    for between in ["RELEASE p", "ROLLBACK TO p", "SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO p"] {
        db.fails("27000", &format!("{INSERT}; {between}; {DETACH}; COMMIT"));
    }
    db.run(&format!("{INSERT}; ROLLBACK TO p; SET CONSTRAINTS ALL IMMEDIATE; {DETACH}; COMMIT"));
    assert_eq!(db.rows("SELECT id, n FROM part"), ["1|1"]);
}
