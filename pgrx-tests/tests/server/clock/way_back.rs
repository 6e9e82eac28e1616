//! Coming back from a clock that was wrongly set forward.

use leaf_id_tests::*;

use super::run::*;

#[test]
fn tags_come_back_with_the_clock_and_step_over_what_they_issued_when_that_day_comes() {
    let mut run = Run::start();
    assert_eq!(run.draw_at(TODAY), "20400505-0001");
    let future = run.draw_at(NEXT_YEAR);
    run.draw_at(LATER_TODAY);
    assert_eq!(run.server.log().matches("came back from the future").count(), 3);
    assert_eq!(run.db.int(&format!("SELECT serial FROM leaf_decode_no('day', '{future}')")), 1);
    assert_eq!(run.db.int("SELECT count(*) FROM leaf_check() WHERE code = 'clock_behind'"), 0);
    assert_eq!(run.draw_at("2040-05-06 12:00:00"), "20400506-0001");
    run.draw_at("2041-05-05 11:59:30");
    run.draw_at(NEXT_YEAR);
}

#[test]
fn the_way_back_survives_stops_and_crashes_and_can_be_taken_twice() {
    let mut run = Run::start();
    for (how, today) in [(Stop::Immediate, LATER_TODAY), (Stop::Fast, "2040-05-05 12:10:00")] {
        run.draw_at(NEXT_YEAR);
        run.restart_at(today, how);
        run.draw_at(today);
        run.restart_at(today, how);
    }
    run.draw_at(NEXT_YEAR);
}

#[test]
fn a_clock_that_is_less_than_36_hours_ahead_is_waited_for() {
    let mut run = Run::start();
    run.draw_at("2040-05-06 23:00:00");
    run.server.stop_clock(LATER_TODAY);
    assert_eq!(run.db.next_no("day"), "20400506-0101");
}

#[test]
fn a_tag_that_was_already_somewhat_ahead_comes_back_at_once() {
    let mut run = Run::start();
    run.draw_at("2040-05-05 13:00:00");
    run.draw_at(NEXT_YEAR);
    run.draw_at(LATER_TODAY);
}

#[test]
fn what_the_worker_reserved_under_a_wrong_clock_holds_up_no_draw() {
    for wrong in ["2040-05-05 15:00:00", NEXT_YEAR] {
        let mut run = Run::start();
        run.draw_at(TODAY);
        run.server.stop_clock(wrong);
        run.db.until("SELECT count(*) = 2 FROM leaf_status WHERE refills > 1 AND biz_tag IN ('s', 'second')");
        run.server.stop_clock(LATER_TODAY);
        let drawing = run.server.connect().start("SELECT leaf_next_id('s'), leaf_next_no('second')");
        until("the draws return", || drawing.is_done());
        drawing.rows();
        run.draw_at(LATER_TODAY);
    }
}

#[test]
fn a_clock_that_is_far_behind_the_leap_is_no_reason_to_go_back() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.server.stop_clock("2040-05-01 12:00:00");
    assert_eq!(run.db.next_no("day"), "20410505-0101");
}

#[test]
fn a_clean_stop_or_a_seal_under_the_wrong_clock_keeps_the_way_back() {
    for (stops, seals) in [(true, false), (false, true), (true, true)] {
        let mut run = Run::start();
        run.draw_at(TODAY);
        run.server.stop_clock(NEXT_YEAR);
        if stops {
            run.restart_at(NEXT_YEAR, Stop::Fast);
        }
        if seals {
            run.db.run("SELECT leaf_seal(); COMMIT; SELECT leaf_unseal()");
        }
        run.draw_at("2041-05-05 12:02:00");
        run.draw_at(LATER_TODAY);
    }
}

#[test]
fn a_transaction_that_holds_the_row_stays_ahead_so_that_its_rollback_repeats_nothing() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.server.stop_clock(LATER_TODAY);
    let mut numbers = run.db.rows(
        "BEGIN; SELECT max_id FROM id_segment WHERE biz_tag = 'day' FOR UPDATE;
         SAVEPOINT p; SELECT leaf_next_no('day'); ROLLBACK TO p; SELECT leaf_next_no('day'); ROLLBACK",
    );
    numbers.extend([run.draw_at(LATER_TODAY), run.draw_at(NEXT_YEAR)]);
    assert_distinct(numbers);
}

#[test]
fn a_tag_comes_back_from_a_period_that_it_has_filled() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.db.run("SELECT count(leaf_next_no('day')) FROM generate_series(101, 9999)");
    run.draw_at(LATER_TODAY);
}

#[test]
fn managing_a_tag_before_it_has_come_back_keeps_the_way_open() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.server.stop_clock(LATER_TODAY);
    run.db.run("SELECT leaf_advance('day', 5000)");
    run.db.fails("42809", "SELECT leaf_set_template('day', 'D{yyyyMMdd}-{seq:4}')");
    assert_eq!(run.draw_at(LATER_TODAY), "20400505-5001");
}

#[test]
fn a_draw_that_gave_up_before_the_leap_does_not_hide_it() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.db.fails("55P03", "SELECT leaf_seal(); COMMIT; SET leaf_id.wait_timeout = '300ms'; SELECT leaf_next_no('day')");
    run.server.stop_clock("2040-05-08 00:00:00");
    let refills = run.db.status("day", "refills");
    run.db.run("SELECT leaf_unseal()");
    until("the old request is answered", || run.db.status("day", "refills") > refills);
    run.draw_at("2040-05-08 00:00:00");
    run.draw_at(LATER_TODAY);
}

#[test]
fn a_subscriber_follows_a_publisher_that_hands_back_what_it_reserved_beyond_a_leap() {
    const MAX_ID: &str = "SELECT max_id FROM id_segment WHERE biz_tag = 's'";
    let mut run = Run::on(Config::test().set("wal_level = logical"));
    run.draw_at(TODAY);
    run.db.run("CREATE PUBLICATION p FOR ALL TABLES");
    let (_subscriber, mut target) = Server::with("");
    target.run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port={} user=postgres' PUBLICATION p",
        run.server.port
    ));
    target.until("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
    let present = target.int(MAX_ID);

    run.server.stop_clock(NEXT_YEAR);
    until("the subscriber has the renewal", || target.int(MAX_ID) > present);
    run.restart_at(NEXT_YEAR, Stop::Fast);
    until("the subscriber has what was handed back", || target.int(MAX_ID) <= present);
}
