//! Mixes of work that can be far slower than their parts: roles, grants, pools, many clocks and scarce workers.

use std::fs::{self, File};
use std::thread;
use std::time::Duration;

use leaf_id_tests::{Config, Load, Stop, output_of};

use crate::contestants::*;
use crate::measure::*;
use crate::tags::{by_call, by_row, for_each_name, server_with_sequences, visit};

pub fn all() {
    heading(&["Work", "ns: ours / native", "Target"]);
    roles();
    grants();
    altered_sequences();
    pools();
    clocks();
    single_user();
    subscriptions();
}

fn roles() {
    let (_server, mut db) = server();
    for (name, draw) in [("ours", PLAIN), ("theirs", NEXTVAL)] {
        db.run(&format!(
            "CREATE FUNCTION {name}() RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN RETURN {draw}; END $$"
        ));
    }
    db.run("CREATE ROLE auditor; ALTER FUNCTION ours OWNER TO auditor; ALTER FUNCTION theirs OWNER TO auditor");
    db.run("SELECT leaf_grant('plain', 'auditor'); GRANT USAGE ON plain_seq TO auditor");
    let grant =
        "EXECUTE format('CREATE ROLE %1$I; GRANT USAGE ON plain_seq TO %1$I', name); PERFORM leaf_grant('plain', name)";
    for (more_grants, note) in [(0, ""), (1000, ", with 1,000 grants")] {
        for_each_name(&mut db, more_grants, grant);
        db.run("SET ROLE app");
        let draws = [format!("{PLAIN} + ours()"), format!("{NEXTVAL} + theirs()")];
        let costs = sprints(draws, |draw| nanos_each(&mut db, &count_of(draw, 10_000), 10_000));
        against_target(&format!("As the caller and in a `SECURITY DEFINER` function{note}"), costs, 1.0);
        db.run("RESET ROLE");
    }
    let costs = sprints([PLAIN, NEXTVAL], |draw| {
        looped(&mut db, &format!("PERFORM set_config('role', 't' || i % 1000 + 1, true); v := {draw}"), 5000)
    });
    against_target("`SET ROLE` across 1,000 tenants", costs, 1.0);
}

fn grants() {
    const TAGS: u64 = 2000;
    const GRANT: &str = "SELECT leaf_grant('other', 'app'); COMMIT; SELECT pg_sleep(0.009);
        SELECT leaf_revoke('other', 'app'); COMMIT; SELECT pg_sleep(0.009)";
    let (server, mut db) = server_with_sequences(TAGS);
    for_each_name(&mut db, TAGS, "PERFORM leaf_create_tag(name)");
    let names = visit(&mut (0..), TAGS, 20_000);
    for (place, mut granter) in [("this", server.connect()), ("another", server.database("other"))] {
        granter.run("SELECT leaf_create_tag('other'); SET client_min_messages = error");
        let load = Load::start([granter], GRANT);
        let costs = sprints(["leaf_next_id(name)", "nextval(name)"], |draw| by_row(&mut db, draw, &names));
        load.finish();
        against_target(&format!("2,000 tags, beside 100 grants a second in {place} database"), costs, 1.0);
    }
}

fn altered_sequences() {
    const SEQUENCES: u64 = 2000;
    let (server, mut db) = server_with_sequences(SEQUENCES);
    for_each_name(&mut db, SEQUENCES, "EXECUTE format('CREATE SEQUENCE %I', 'ours_' || name)");
    db.run("CREATE SEQUENCE other; SELECT leaf_nextval('other')");
    let names = visit(&mut (0..), SEQUENCES, 20_000);
    for (change, sql) in [
        ("restarted", "ALTER SEQUENCE other RESTART"),
        ("made, used and dropped", "CREATE SEQUENCE brief; SELECT leaf_nextval('brief'); COMMIT; DROP SEQUENCE brief"),
    ] {
        let load = Load::start([server.connect()], &format!("BEGIN; {sql}; COMMIT; SELECT pg_sleep(0.009)"));
        let costs =
            sprints(["leaf_nextval('ours_' || name)", "nextval('' || name)"], |draw| by_row(&mut db, draw, &names));
        load.finish();
        against_target(&format!("2,000 sequences, while another is {change} 100 times a second"), costs, 1.0);
    }
}

/// What pools and frameworks send around a draw.
fn pools() {
    let (_server, mut db) = server();
    db.run("SELECT leaf_nextval('followed_seq'), nextval('plain_seq'); SET ROLE app");
    let last = ["leaf_last_id('public.followed_seq'::text)", "currval('public.plain_seq'::text)"];
    let costs = sprints(last, |call| simple_calls(&mut db, &format!("SELECT {call}"), 300));
    against_target("The last value of a sequence that is named by text", costs, 1.0);
    let costs =
        sprints([PLAIN, NEXTVAL], |draw| simple_calls(&mut db, &format!("DISCARD SEQUENCES; SELECT {draw}"), 300));
    against_target("A draw after each reset of the session", costs, 1.0);
}

fn clocks() {
    const TAGS: u64 = 1000;
    let (_server, mut db) = server_with_sequences(TAGS);
    let names = visit(&mut (0..), TAGS, 10_000);
    for pairing in PAIRINGS.iter().filter(|pairing| RESET_LEAD.contains(pairing.tag)) {
        db.run("DELETE FROM id_segment");
        for_each_name(&mut db, TAGS, &format!("PERFORM {}", pairing.by_name(pairing.make)));
        let draws = [pairing.ours.0, pairing.native.0].map(|draw| pairing.by_name(draw));
        let work = format!("1,000 {} tags by turns", pairing.kind);
        let costs = sprints(draws.each_ref(), |draw| by_row(&mut db, draw, &names));
        against_target(&format!("{work}, another each row"), costs, 1.0);
        let costs = sprints(draws.each_ref(), |draw| by_call(&mut db, draw, &names[..1000]));
        against_target(&format!("{work}, prepared calls"), costs, 1.0);
    }
}

fn single_user() {
    let (mut server, _) = server();
    server.stop(Stop::Fast);
    let (script, mut all_drew) = (server.home().join("single.sql"), true);
    let costs = by_turns(3, [PLAIN, NEXTVAL], |draw| {
        fs::write(&script, format!("SELECT {draw} AS drawn\n")).expect("the script can be written");
        let mut command = server.program("postgres");
        command.args(["--single", "-D"]).arg(server.data()).arg("postgres");
        command.stdin(File::open(&script).expect("the script can be read"));
        1e9 * seconds(|| all_drew &= output_of(&mut command).contains("drawn = "))
    });
    println!("| Start in single-user mode, draw and stop | {} | a value, {} |", versus(costs), verdict(all_drew));
}

/// Our workers and those of subscriptions come out of the same `max_worker_processes`.
fn subscriptions() {
    const RUNNING: &str = "SELECT count(pid) FROM pg_stat_subscription";
    let (publisher, _) = Config::test().set("wal_level = logical").start().and("CREATE PUBLICATION p");
    let setups = ["SELECT leaf_create_tag('plain')", "CREATE SEQUENCE plain_seq"];
    let [ours, native] = by_turns(1, [(setups[0], PLAIN), (setups[1], NEXTVAL)], |(setup, draw)| {
        let server = Config::test().start();
        for database in 1..=6 {
            let mut db = server.database(&format!("d{database}"));
            db.run(setup);
            db.run(&format!("SELECT {draw}"));
        }
        let mut db = server.connect();
        for subscription in 1..=4 {
            db.run(&format!(
                "CREATE SUBSCRIPTION s{}_{subscription} CONNECTION 'host=127.0.0.1 port={} user=postgres' PUBLICATION p",
                server.port, publisher.port
            ));
        }
        for _ in 0..100 {
            if db.int(RUNNING) < 4 {
                thread::sleep(Duration::from_millis(100));
            }
        }
        db.value(RUNNING)
    });
    let work = "Subscriptions of 4 that start within 10 s, after a draw in each of 6 databases";
    println!("| {work} | {ours} / {native} | 4, {} |", verdict(ours == 4.0));
}
