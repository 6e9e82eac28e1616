//! What holds for a bound column, in both modes unless a test says otherwise.

use std::io::Write;

use leaf_id_tests::*;

use super::{MODES, assert_gapless, bind, numbers, shops};
use crate::assert_says;

#[test]
fn a_migration_binds_and_inserts_in_one_transaction() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with("");
        let migration = format!("BEGIN; {}; INSERT INTO o VALUES (1, 'a'), (2, 'b'), (3, 'a')", shops(at_commit));
        db.run(&format!("{migration}; ROLLBACK; {migration}"));
        assert_eq!(numbers(&mut db), if at_commit { "a? b? a?" } else { "a1 b1 a2" });
        db.run("COMMIT");
        assert_eq!(numbers(&mut db), "a1 b1 a2");
        assert_eq!(db.text("INSERT INTO o VALUES (4, 'b') RETURNING n"), if at_commit { "∅" } else { "2" });
        assert_eq!(db.rows("SELECT * FROM leaf_check()"), [""; 0]);
    }
}

#[test]
fn only_a_row_that_is_really_stored_uses_a_number() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run(
            "CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER zzz BEFORE INSERT ON o FOR EACH ROW WHEN (NEW.note = 'veto') EXECUTE FUNCTION veto()",
        );
        let mut copy = db.client.copy_in("COPY o (id, shop, note) FROM STDIN").unwrap();
        (1..=3000)
            .for_each(|id| writeln!(copy, "{id}\t{}\t{}", id % 3, ["", "veto"][usize::from(id % 10 == 0)]).unwrap());
        copy.finish().unwrap();
        assert_eq!(assert_gapless(&mut db), 2700);
        for (statement, added) in [
            ("INSERT INTO o SELECT id, id % 5 FROM generate_series(1, 20) id ON CONFLICT DO NOTHING", 2),
            ("INSERT INTO o VALUES (1, 'skipped') ON CONFLICT DO NOTHING", 0),
            (
                "INSERT INTO o SELECT id, 1 FROM generate_series(21, 40) id ON CONFLICT (id) DO UPDATE SET note = 'seen'",
                2,
            ),
            (
                "MERGE INTO o USING generate_series(41, 60) new ON id = new
                 WHEN MATCHED THEN UPDATE SET note = 'seen' WHEN NOT MATCHED THEN INSERT VALUES (new, 2)",
                2,
            ),
            ("WITH first AS (INSERT INTO o VALUES (-1, 1) RETURNING id) INSERT INTO o SELECT id - 1, 1 FROM first", 2),
            (
                "BEGIN; INSERT INTO o VALUES (-3, 1); SAVEPOINT p; INSERT INTO o VALUES (-4, 1), (-5, 9); ROLLBACK TO p; INSERT INTO o VALUES (-6, 1); COMMIT",
                2,
            ),
            (
                "DO 'BEGIN INSERT INTO o VALUES (-7, 1), (1, 1); EXCEPTION WHEN unique_violation THEN INSERT INTO o VALUES (-8, 1); END'",
                1,
            ),
            ("INSERT INTO o (shop, n) VALUES (1, NULL), (1, DEFAULT)", 2),
        ] {
            let before = db.int("SELECT count(*) FROM o");
            db.run(statement);
            assert_eq!(assert_gapless(&mut db), before + added, "{statement}");
        }
    }
}

#[test]
fn a_users_trigger_may_set_the_key_or_insert_more_rows() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run(
            "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                 IF NEW.id % 10 = 0 THEN INSERT INTO o VALUES (NEW.id + 1 + (TG_WHEN = 'AFTER')::int); END IF;
                 NEW.shop := 'a'; RETURN NEW;
             END$$;
             CREATE TRIGGER set_tenant BEFORE INSERT ON o FOR EACH ROW EXECUTE FUNCTION fill();
             CREATE TRIGGER audit AFTER INSERT ON o FOR EACH ROW EXECUTE FUNCTION fill();
             INSERT INTO o VALUES (10), (20)",
        );
        assert_eq!(assert_gapless(&mut db), 6);
    }
}

#[test]
fn a_partitioned_table_has_one_count_across_its_partitions() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&format!(
            "SELECT leaf_create_series('s'); CREATE TABLE o (id int, shop int, n int) PARTITION BY RANGE (id);
             CREATE TABLE early PARTITION OF o FOR VALUES FROM (0) TO (10); {};
             CREATE TABLE late (dropped int, n int, shop int, id int); ALTER TABLE late DROP dropped;
             ALTER TABLE o ATTACH PARTITION late DEFAULT",
            bind(at_commit)
        ));
        db.run("INSERT INTO o VALUES (1, 7), (11, 7), (2, 8); INSERT INTO late (id, shop) VALUES (12, 7)");
        db.run("UPDATE o SET id = 13 WHERE id = 1");
        db.run("BEGIN; INSERT INTO o VALUES (3, 8); UPDATE o SET id = 14 WHERE id = 3; COMMIT");
        assert_eq!(numbers(&mut db), "81 72 73 71 82");
        db.fails("22023", "UPDATE o SET id = 4, shop = 9 WHERE id = 14");
        assert_eq!(assert_gapless(&mut db), 5);
        assert_eq!(db.rows("SELECT * FROM leaf_gaps('o', 'n')"), [""; 0]);
        db.fails("22023", "SELECT leaf_bind('o', 'id', 's')");
        db.run("SELECT leaf_unbind('o', 'n'); INSERT INTO o VALUES (15, 7)");
        assert_eq!(numbers(&mut db), "81 72 73 71 82 7?");
    }
}

#[test]
fn a_draft_is_numbered_when_it_gets_its_date() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&format!(
            "SELECT leaf_create_series('s', '{{arg}}{{FY:yyyy}}-{{seq:3}}', time_zone => 'Europe/Berlin', year_starts => 4);
             CREATE DOMAIN number AS varchar(20); CREATE TABLE i (id int, shop uuid, kind char(3), issued date, no number);
             SELECT leaf_bind('i', 'no', 's', key => 'shop', at => 'issued', args => '{{kind}}', at_commit => {at_commit});
             ALTER TABLE i ALTER shop SET DEFAULT md5('')::uuid, ALTER kind SET DEFAULT 'R'; SET timezone = 'Pacific/Apia'"
        ));
        db.run("INSERT INTO i (id, issued) VALUES (1, NULL), (2, '2027-04-01'), (3, NULL), (4, '2027-03-31')");
        db.run("UPDATE i SET kind = 'G' WHERE id = 1; DELETE FROM i WHERE id = 3");
        assert_eq!(db.rows("SELECT no FROM i ORDER BY id"), ["∅", "R2027-001", "R2026-001"]);
        db.run("UPDATE i SET issued = '2027-05-05'");
        assert_eq!(db.rows("SELECT no FROM i ORDER BY id"), ["G2027-002", "R2027-001", "R2026-001"]);
    }
}

#[test]
fn imported_numbers_are_kept_and_their_gaps_are_listed() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&format!(
            "SELECT leaf_create_series('s', 'N{{yyyy}}-{{seq}}'); CREATE TABLE i (shop text, issued date, no text);
             INSERT INTO i VALUES ('a', NULL, 'N2020-2'), ('a', NULL, 'N2020-5'), ('a', NULL, 'old style'), ('b', NULL, 'N2021-1');
             SELECT leaf_bind('i', 'no', 's', key => 'shop', at => 'issued', at_commit => {at_commit})"
        ));
        db.run("INSERT INTO i VALUES ('a', NULL, 'N2020-3'), ('b', '2021-01-01', 'N2021-7'), ('b', NULL, 'other')");
        db.run("INSERT INTO i VALUES ('a', '2020-06-01'), ('b', '2021-06-01'), ('c', '2021-06-01')");
        let numbers = "SELECT no FROM i WHERE extract(month FROM issued) = 6 ORDER BY shop";
        assert_eq!(db.rows(numbers), ["N2020-6", "N2021-8", "N2021-1"]);
        db.run("DELETE FROM i WHERE shop = 'c' OR no = 'N2020-6'");
        assert_eq!(
            db.rows("SELECT * FROM leaf_gaps('i', 'no')"),
            ["a|2020-01-01|1|1", "a|2020-01-01|4|4", "a|2020-01-01|6|6", "b|2021-01-01|2|6", "c|2021-01-01|1|1"]
        );
    }
}

#[test]
fn a_given_number_and_its_key_stay() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run("INSERT INTO o VALUES (1, 'a')");
        for change in ["n = 5", "n = NULL", "shop = 'b'", "shop = NULL"] {
            db.fails("22023", &format!("UPDATE o SET {change}"));
        }
        db.run("UPDATE o SET n = 1, shop = 'a', note = 'as an ORM saves it'");
        assert_eq!(numbers(&mut db), "a1");
    }
}

#[test]
fn a_binding_follows_renames_and_holds_on_to_its_columns() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run("INSERT INTO o VALUES (1, 'a')");
        db.run(
            "CREATE SCHEMA \"A b\"; ALTER TABLE o RENAME n TO \"N'\"\"\"; ALTER TABLE o RENAME shop TO n; ALTER TABLE o DROP note;
             ALTER TABLE o SET SCHEMA \"A b\"; ALTER TABLE \"A b\".o RENAME TO p; CREATE TABLE o (n bigint);
             INSERT INTO \"A b\".p VALUES (2, 'a')",
        );
        assert_eq!(db.rows("TABLE \"A b\".p"), ["1|a|1", "2|a|2"]);
        assert_eq!(db.rows("SELECT * FROM leaf_gaps('\"A b\".p', 'N''\"')"), [""; 0]);
        db.fails("2BP01", "ALTER TABLE \"A b\".p DROP n");
        db.run("SELECT leaf_unbind('\"A b\".p', 'N''\"'); ALTER TABLE \"A b\".p DROP n; SELECT leaf_drop_tag('s')");
    }
}

#[test]
fn what_cannot_be_numbered_is_refused_and_nothing_is_lost() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run("INSERT INTO o VALUES (1, 'a')");
        assert_says(&db.fails("22004", "INSERT INTO o VALUES (2, 'a'), (3, NULL)"), "null key");
        db.fails("22023", "INSERT INTO o VALUES (2, repeat('k', 257))");
        assert_says(&db.fails("2BP01", "SELECT leaf_drop_tag('s')"), "leaf_unbind('public.o', 'n')");
        db.fails("2BP01", "DELETE FROM id_segment");
        db.fails("2BP01", "DROP EXTENSION leaf_id");
        db.fails("42710", &bind(at_commit));
        db.run("INSERT INTO o VALUES (2, 'a')");
        assert_eq!(numbers(&mut db), "a1 a2");

        db.run(&format!(
            "CREATE TABLE small (n smallint); SELECT leaf_bind('small', 'n', 's', at_commit => {at_commit}), leaf_advance('s', 32767)"
        ));
        db.fails("22003", "INSERT INTO small DEFAULT VALUES");
        assert_eq!(db.int("SELECT last FROM leaf_series_status WHERE key = ''"), 32767);
    }
}

#[test]
fn a_binding_that_could_not_work_is_refused() {
    let (_server, mut db) = Server::with(
        "SELECT leaf_create_series('s'), leaf_create_series('x', 'X{arg}-{seq}'), leaf_create_tag('t');
         CREATE TABLE o (id int PRIMARY KEY, n bigint, no text, d bigint DEFAULT 0, f float8, g int GENERATED ALWAYS AS (id) STORED,
                         tens numeric(5, -1));
         CREATE VIEW v AS TABLE o",
    );
    for (code, arguments) in [
        ("42804", "'o', 'no', 's'"),
        ("42804", "'o', 'n', 'x'"),
        ("42804", "'o', 'n', 's', key => 'f'"),
        ("42804", "'o', 'n', 's', at => 'no'"),
        ("42804", "'o', 'no', 'x', args => '{f}'"),
        ("42703", "'o', 'nothing', 's'"),
        ("42703", "'o', 'n', 's', key => 'nothing'"),
        ("22023", "'o', 'd', 's'"),
        ("22023", "'o', 'tens', 's'"),
        ("22023", "'o', 'n', 's', key => 'g'"),
        ("22023", "'o', 'n', 's', key => 'n'"),
        ("22023", "'o', 'no', 'x'"),
        ("22023", "'o', 'n', 's', args => '{no}'"),
        ("22023", "'o', 'id', 's', at_commit => true"),
        ("22023", "'o', 'n', NULL"),
        ("42809", "'o', 'n', 't'"),
        ("42809", "'v', 'n', 's'"),
        ("42704", "'o', 'n', 'nothing'"),
    ] {
        db.fails(code, &format!("SELECT leaf_bind({arguments})"));
    }
    db.fails("55000", "SELECT leaf_unbind('o', 'n')");
    assert_eq!(db.int("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'o'::regclass"), 0);
    db.run("SELECT leaf_bind('o', 'id', 's'), leaf_bind('o', 'no', 'x', args => '{id}')");
    assert_eq!(db.text("INSERT INTO o DEFAULT VALUES RETURNING id, no"), "1|X1-1");
}

#[test]
fn the_check_finds_a_disabled_binding_and_the_rows_that_went_past_it() {
    let (_server, mut db) = Server::with(&shops(false));
    let findings = "SELECT DISTINCT code FROM leaf_check() ORDER BY 1";
    db.run("ALTER TABLE o DISABLE TRIGGER ALL; INSERT INTO o VALUES (1, 'a', 1), (2, 'b', 1)");
    assert_eq!(db.rows(findings), ["binding_disabled", "column_ahead"]);
    db.rows("SELECT hint FROM leaf_check()").iter().for_each(|hint| db.run(hint));
    assert_eq!(db.rows(findings), [""; 0]);
    db.run("INSERT INTO o VALUES (3, 'a'), (4, 'b')");
    assert_eq!(numbers(&mut db), "a1 b1 a2 b2");
}

#[test]
fn a_trigger_that_fires_after_ours_and_writes_to_the_table_causes_no_repeat() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&shops(at_commit));
        db.run(
            "ALTER TABLE o DROP CONSTRAINT o_shop_n_key; INSERT INTO o VALUES (1, 'a');
             CREATE FUNCTION obey() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE NEW.note; RETURN NEW; END';
             CREATE TRIGGER zzz BEFORE INSERT ON o FOR EACH ROW WHEN (NEW.note <> '') EXECUTE FUNCTION obey()",
        );
        db.run("INSERT INTO o VALUES (2, 'a', NULL, 'UPDATE o SET note = NULL'), (3, 'a', NULL, $$INSERT INTO o VALUES (4, 'b')$$)");
        assert_eq!(numbers(&mut db), "a1 a2 a3 b1");
        let same_shop = "INSERT INTO o VALUES (5, 'a', NULL, $$INSERT INTO o VALUES (6, 'a')$$)";
        if at_commit {
            db.run(same_shop);
        } else {
            db.fails("27000", same_shop);
        }
        assert_gapless(&mut db);
    }
}

#[test]
fn a_trigger_that_fires_after_ours_cannot_change_the_number_or_its_key() {
    let (_server, mut db) = Server::with(&shops(false));
    db.run("ALTER TABLE o DROP CONSTRAINT o_shop_n_key; INSERT INTO o VALUES (1, 'a')");
    for change in ["NEW.shop := lower(NEW.shop)", "NEW.n := NULL", "NEW.n := 7"] {
        db.run(&format!(
            "CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {change}; RETURN NEW; END';
             CREATE OR REPLACE TRIGGER zzz BEFORE INSERT ON o FOR EACH ROW EXECUTE FUNCTION meddle()"
        ));
        db.fails("27000", "INSERT INTO o VALUES (2, 'A')");
    }
    assert_eq!(assert_gapless(&mut db), 1);
}

#[test]
fn numbers_with_decimal_places_are_counted() {
    for at_commit in MODES {
        let (_server, mut db) = Server::with(&format!(
            "SELECT leaf_create_series('s'); CREATE TABLE o (id int, shop text, n numeric(10, 2)); INSERT INTO o VALUES (1, 'a', 1); {}",
            bind(at_commit)
        ));
        db.run("INSERT INTO o VALUES (2, 'b', 1), (3, 'a', NULL), (4, 'b', NULL)");
        assert_eq!(numbers(&mut db), "a1.00 b1.00 a2.00 b2.00");
        assert_eq!(db.rows("SELECT * FROM leaf_gaps('o', 'n')"), [""; 0]);
    }
}

#[test]
fn a_default_from_a_domain_or_on_a_partition_is_refused() {
    let (_server, mut db) = Server::with("SELECT leaf_create_series('s'); CREATE DOMAIN serial_no AS int DEFAULT 0");
    for table in [
        "(shop int, n serial_no)",
        "(shop int, n int) PARTITION BY LIST (shop); CREATE TABLE rest PARTITION OF o (n DEFAULT 0) DEFAULT",
    ] {
        assert_says(&db.fails("22023", &format!("CREATE TABLE o {table}; {}", bind(false))), "default");
    }
}

#[test]
fn dropping_a_column_with_cascade_takes_the_whole_binding() {
    for (at_commit, column) in [(false, "shop"), (true, "day"), (true, "n")] {
        let (_server, mut db) = Server::with(&format!(
            "SELECT leaf_create_series('s'), leaf_create_series('other');
             CREATE TABLE o (id int, shop text, day date, n bigint, m bigint) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF o DEFAULT;
             SELECT leaf_bind('o', 'n', 's', key => 'shop', at => 'day', at_commit => {at_commit}), leaf_bind('o', 'm', 'other')"
        ));
        assert_eq!(
            db.int(&format!("ALTER TABLE o DROP {column} CASCADE; INSERT INTO o (id) VALUES (1) RETURNING m")),
            1
        );
        assert_eq!(db.int("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'o'::regclass"), 3);
    }
}

#[test]
fn a_trigger_that_is_left_of_a_binding_says_how_to_drop_it() {
    let (_server, mut db) = Server::with(&shops(false));
    let list = db.text("SELECT tgname FROM pg_trigger WHERE tgname ~ '^leaf_columns'");
    db.run(&format!("DROP TRIGGER {list} ON o"));
    let error = db.fails("22023", "INSERT INTO o VALUES (1, 'a')");
    db.run(error.hint().unwrap().strip_prefix("Run ").unwrap());
    db.run("INSERT INTO o VALUES (1, 'a')");
    assert_eq!(numbers(&mut db), "a?");
}

#[test]
fn what_a_framework_sends_for_an_unset_field_is_not_kept_as_a_number() {
    let (_server, mut db) = Server::with(&format!(
        "{}; SELECT leaf_create_series('t', 'T{{seq}}'), leaf_bind('o', 'note', 't')",
        shops(false)
    ));
    for values in ["0, NULL", "NULL, ''"] {
        db.fails("22023", &format!("INSERT INTO o VALUES (1, 'a', {values})"));
    }
    assert_eq!(db.text("INSERT INTO o VALUES (1, 'a') RETURNING n, note"), "1|T1");
}

#[test]
fn the_check_warns_before_a_template_or_a_column_runs_out_of_serials() {
    let (_server, mut db) = Server::with(
        "SELECT leaf_create_series('s'), leaf_create_series('t', '{yyyy}-{seq:2}'); CREATE TABLE o (shop text, n smallint);
         SELECT leaf_bind('o', 'n', 's', key => 'shop'); SELECT leaf_advance('t', 99, at => date '2020-01-01');
         SELECT leaf_advance('s', 26000, key => 'a'), leaf_advance('t', 79, at => date '2021-01-01')",
    );
    let findings = "SELECT severity, code, biz_tag FROM leaf_check()";
    assert_eq!(db.rows(findings), [""; 0]);
    db.run("SELECT leaf_advance('s', 32000, key => 'b'), leaf_series_no('t', at => date '2021-01-01')");
    assert_eq!(db.rows(findings), ["critical|near_end|s", "warning|near_end|t"]);
}
