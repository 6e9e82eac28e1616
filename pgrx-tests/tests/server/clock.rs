//! Tags that follow the clock, on servers whose clock misbehaves.

mod copies;
mod run;
mod way_back;

use leaf_id_tests::*;

use crate::assert_says;

const FLAKE: &str = "SELECT leaf_create_snowflake('s')";
const ORDER: &str = "SELECT leaf_create_format('o', 'ORD{yyMMddHHmmss}{seq:6}')";

fn with_clock(setup: &str) -> (Server, Db) {
    Config::test().fake_clock().start().and(setup)
}

fn set_clock(server: &Server, to: &str) {
    server.set_clock(server.connect().value(&format!("SELECT extract(epoch FROM timestamptz '{to}')")));
}

#[test]
fn a_step_back_of_any_size_repeats_nothing_and_is_logged_once() {
    let (server, mut db) = with_clock(&format!("{FLAKE}; {ORDER}"));
    let (mut ids, mut numbers) = (db.draw("s", 100), vec![db.next_no("o")]);
    for (steps, shift) in [(1, -2.0), (2, -86_400.0)] {
        server.shift_clock(shift);
        ids.extend(within(10, || db.draw("s", 10_000)));
        numbers.push(db.next_no("o"));
        until("the step is logged", || server.log().matches("the clock stepped back").count() == steps);
    }
    server.shift_clock(-86_400.005);
    ids.extend(db.draw("s", 100));
    assert_rising(&ids);
    assert_rising(&numbers);
    assert!((86_300_000..86_410_000).contains(&db.status("s", "clock_lead_ms")));
    assert_eq!(
        db.rows("SELECT DISTINCT code FROM leaf_check() WHERE code LIKE 'clock%' ORDER BY 1"),
        ["clock_behind", "clock_stepped_back"]
    );
}

#[test]
fn a_restart_with_the_clock_an_hour_back_gives_larger_ids_with_no_wait() {
    for how in [Stop::Immediate, Stop::Fast] {
        let (mut server, mut db) = with_clock(FLAKE);
        let mut ids = db.draw("s", 1000);
        server.stop(how);
        server.shift_clock(-3600.0);
        server.start();
        ids.extend(within(10, || server.connect().draw("s", 50_000)));
        assert_rising(&ids);
        assert_eq!(server.log().matches("the clock stepped back").count(), 1);
    }
}

#[test]
fn a_clock_outside_the_timestamp_field_is_an_error_that_says_so() {
    let (server, mut db) = with_clock(&format!("{FLAKE}; {ORDER}"));
    db.run("SELECT leaf_next_id('s'), leaf_next_no('o')");
    for (time, words) in [("1999-06-01", "before its epoch"), ("2100-06-01", "past its last timestamp")] {
        set_clock(&server, time);
        assert_says(&db.fails("2200H", "SELECT leaf_next_id('s')"), words);
        assert_says(&db.fails("2200H", "SELECT leaf_next_no('o')"), words);
    }
    server.shift_clock(0.0);
    assert!(db.next("s") > 0);
}

#[test]
fn a_day_starts_at_1_once_under_load_though_the_clock_goes_back_into_yesterday() {
    let (server, mut db) =
        with_clock("SELECT leaf_create_format('day', '{yyyyMMdd}-{seq:7}', time_zone => 'Asia/Shanghai')");
    set_clock(&server, "2040-03-01 23:59:58+08");
    let load = Load::start(server.connections(3), "SELECT leaf_next_no('day') FROM generate_series(1, 20)");
    db.until("SELECT now() > '2040-03-02 00:00:00.2+08'");
    load.advance(20);
    set_clock(&server, "2040-03-01 23:00+08");
    load.advance(100);
    let numbers = load.finish();
    for first in ["20400301-0000001", "20400302-0000001"] {
        assert!(numbers.iter().any(|number| number == first), "{first}");
    }
    assert!(db.next_no("day").starts_with("20400302"));
    assert_distinct(numbers);
}

#[test]
fn each_unit_restarts_its_serial_and_the_new_period_is_reserved_in_time() {
    const DATES: [&str; 6] = ["yyyy", "yyyyMM", "yyyyMMdd", "yyyyMMddHH", "yyyyMMddHHmm", "yyyyMMddHHmmss"];
    let (server, mut db) =
        with_clock(&DATES.map(|date| format!("SELECT leaf_create_format('{date}', '{{{date}}}.{{seq:4}}');")).concat());
    server.stop_clock("2040-12-31 23:59:58");
    assert_eq!(
        DATES.map(|date| db.next_no(date)),
        DATES.map(|date| format!("{}.0001", &"20401231235958"[..date.len()]))
    );
    server.stop_clock("2040-12-31 23:59:59");
    DATES.iter().for_each(|date| drop(db.next_no(date)));
    db.until("SELECT bool_and(refills = 2) FROM leaf_status WHERE biz_tag <> 'yyyyMMddHHmmss'");
    server.stop_clock("2041-01-01 00:00:00");
    assert_eq!(
        DATES.map(|date| db.next_no(date)),
        DATES.map(|date| format!("{}.0001", &"20410101000000"[..date.len()]))
    );
    assert_eq!(db.int("SELECT max(stalls) FROM leaf_status"), 1);
}

#[test]
fn a_full_day_is_an_error_until_the_next_even_after_a_crash() {
    let (mut server, mut db) = with_clock("SELECT leaf_create_format('day', '{yyMMdd}{seq:2}')");
    server.stop_clock("2040-05-05 12:00:00");
    assert_eq!(db.text("SELECT max(leaf_next_no('day')) FROM generate_series(1, 99)"), "40050599");
    assert_says(&db.fails("2200H", "SELECT leaf_next_no('day')"), "current period");
    set_clock(&server, "2040-05-05 13:00+00");
    let mut db = server.restart(Stop::Immediate);
    db.fails("2200H", "SELECT leaf_next_no('day')");
    set_clock(&server, "2040-05-06 00:00+00");
    assert_eq!(db.next_no("day"), "40050601");
}

#[test]
fn the_autumn_hour_that_comes_twice_repeats_nothing_whatever_the_connections_zone() {
    let (server, _) = with_clock(
        "SET leaf_id.time_zone = 'America/New_York';
         SELECT leaf_create_format('second', '{yyMMddHHmmss}{seq:4}'), leaf_create_format('minute', '{yyMMddHHmm}{seq:4}')",
    );
    let mut connections = server.connections(2);
    connections[0].run("SET TimeZone = 'Asia/Tokyo'");
    let mut numbers = Vec::new();
    for utc in ["05:30:00", "05:59:00", "06:30:00", "07:00:00"] {
        server.stop_clock(&format!("2040-11-04 {utc}"));
        numbers.extend(connections.iter_mut().map(|db| [db.next_no("second"), db.next_no("minute")]));
    }
    let (by_second, by_minute): (Vec<_>, Vec<_>) = numbers.into_iter().map(<(String, String)>::from).unzip();
    assert_eq!(
        [&by_second[0], &by_second[4], &by_second[6]],
        ["4011040130000001", "4011040159000003", "4011040200000001"]
    );
    assert_rising(&by_second);
    assert_rising(&by_minute);
}

#[test]
fn over_a_million_order_numbers_in_one_statement_are_distinct_even_if_the_clock_stands_still() {
    let (server, mut db) = with_clock(&format!("{ORDER}; SELECT leaf_create_tag('t')"));
    let distinct =
        |value| format!("SELECT count(DISTINCT no) FROM (SELECT {value} no FROM generate_series(1, 1100000)) numbers");
    server.stop_clock("2040-01-01 12:00:00");
    let (_real, mut running) = Server::with(&format!("{ORDER}; SELECT leaf_create_tag('t')"));
    for db in [&mut db, &mut running] {
        assert_eq!(db.int(&distinct("leaf_next_no('o')")), 1_100_000);
        assert_eq!(db.int(&distinct("leaf_format_order_no(leaf_next_id('t'))")), 1_100_000);
    }
    assert_eq!(db.next_no("o"), "ORD400101120001100002");
}
