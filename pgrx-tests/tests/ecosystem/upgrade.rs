//! `pg_upgrade`.

use leaf_id_tests::*;

use crate::sandbox;

#[test]
fn tags_of_every_kind_go_from_15_to_18_and_skip_ahead() {
    const INSERT: &str = "INSERT INTO o SELECT FROM generate_series(1, 5000)";
    let (coordinator, _) = Server::with("SELECT leaf_create_tag('attached')");
    let config = |major| Config::test().unrelated().installation(Installation::at(sandbox(major)));
    let (mut old, mut db) = config("15").start().and(&link(&[coordinator.port]));
    db.run(
        "CREATE ROLE app; SELECT leaf_create_tag('t'), leaf_create_snowflake('s'), leaf_create_opaque('o'), leaf_create_code('c'),
             leaf_create_format('f', '{yyMMdd}{seq:6}', scramble => true), leaf_attach('attached', 'coordinator'), leaf_grant('*', 'app');
         CREATE TABLE o (t bigint UNIQUE DEFAULT leaf_next_id('t'), s bigint UNIQUE DEFAULT leaf_next_id('s'),
             o bigint UNIQUE DEFAULT leaf_next_id('o'), c text UNIQUE DEFAULT leaf_next_no('c'), f text UNIQUE DEFAULT leaf_next_no('f'),
             a bigint UNIQUE DEFAULT leaf_next_id('attached'));
         GRANT INSERT ON o TO app",
    );
    db.run(INSERT);
    // Debian's 15.20 puts an option on every column of every table that 18.6 cannot restore.
    db.run("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text LIKE '{pg_attver=%'");
    old.stop(Stop::Fast);

    let mut new = config("18").create();
    let mut upgrade = Installation::at(sandbox("18")).command("pg_upgrade");
    upgrade.current_dir(new.home()).args(["--username=postgres", "--no-sync"]);
    output_of(upgrade.arg("-b").arg(sandbox("15")).arg("-d").arg(old.data()).arg("-D").arg(new.data()));
    new.start();

    let mut db = new.connect();
    db.run(&format!("SET ROLE app; {INSERT}; RESET ROLE"));
    assert_eq!(db.text("SELECT min(t) FILTER (WHERE t > 5000), count(*) FROM o"), "10005001|10000");
    assert!(db.is("SELECT bool_and(num_nulls((leaf_decode_no('c', c)).serial, (leaf_decode_no('f', f)).serial, (leaf_decode_id('o', o)).serial) = 0) FROM o"));
    assert_eq!(
        db.text(
            "SELECT count(last_skip), (SELECT count(*) FROM leaf_check() WHERE severity = 'critical') FROM leaf_status"
        ),
        "6|0"
    );
}
