//! Copies whose clock, or whose source's, has not run straight.

use leaf_id_tests::*;

use super::run::*;

#[test]
fn a_copy_that_first_drew_under_a_wrong_clock_still_clears_its_source() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.back_up();
    (0..5).for_each(|_| drop(run.draw_at(LATER_TODAY)));
    run.restore();
    run.draw_at(NEXT_YEAR);
    run.draw_at(LATER_TODAY);
}

#[test]
fn a_skip_is_not_swallowed_by_what_the_source_used_ahead() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.db.run("SELECT count(leaf_next_no('day')) FROM generate_series(1, 3000)");
    for time in ["2041-05-05 13:00:00", LATER_TODAY, "2041-05-04 12:00:00"] {
        run.draw_at(time);
    }
    run.back_up();
    run.draw_at("2041-05-05 12:10:00");
    run.restore();
    run.draw_at("2041-05-05 12:20:00");
}

#[test]
fn a_skip_goes_by_the_present_and_not_by_a_draw_that_gave_up_under_the_seal() {
    const TOMORROW: &str = "2040-05-06 12:00:00";
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.db.run("SELECT leaf_seal()");
    run.back_up();
    run.db.run("SELECT leaf_unseal()");
    run.draw_at(TOMORROW);

    run.server.stop_clock(LATER_TODAY);
    run.restore();
    run.db.fails("55P03", "SET leaf_id.wait_timeout = '300ms'; SELECT leaf_next_no('day')");
    run.server.stop_clock(TOMORROW);
    run.db.run("SELECT leaf_skip_ahead()");
    run.db.until("SELECT last_skip IS NOT NULL FROM id_segment WHERE biz_tag = 'day'");
    run.draw_at(TOMORROW);
}

#[test]
fn two_restores_of_a_backup_from_under_a_wrong_clock_land_apart() {
    let mut run = Run::start();
    run.db.run("SELECT leaf_create_format('wide', '{yyyyMMdd}-{seq:14}')");
    let mut numbers = Vec::new();
    for time in [TODAY, NEXT_YEAR] {
        run.server.stop_clock(time);
        numbers.push(run.db.next_no("wide"));
    }
    run.back_up();
    for time in ["2040-05-05 13:00:00", "2040-05-05 15:00:00"] {
        run.server.stop_clock(time);
        run.restore();
        numbers.push(run.db.next_no("wide"));
    }
    assert_distinct(numbers);
}

#[test]
fn a_skip_that_a_seal_made_before_the_tag_came_back_is_made_again() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.draw_at(NEXT_YEAR);
    run.back_up();
    run.draw_at(LATER_TODAY);
    run.restore();
    run.db.run("SELECT leaf_seal(); COMMIT; SELECT leaf_unseal()");
    run.draw_at("2040-05-05 12:06:00");
}

#[test]
fn a_copy_in_the_hour_that_comes_twice_clears_what_its_source_gave_in_the_first() {
    let mut run = Run::start();
    run.db.run("SELECT leaf_create_format('minute', '{yyMMddHHmm}-{seq:4}', 'Europe/Berlin')");
    let draw_at = |run: &mut Run, utc: &str| {
        run.server.stop_clock(&format!("2040-10-28 {utc}:00"));
        run.db.next_no("minute")
    };
    let mut numbers = vec![draw_at(&mut run, "00:10")];
    run.back_up();
    numbers.extend(["00:30", "00:59"].map(|utc| draw_at(&mut run, utc)));
    run.restore();
    numbers.extend(["01:20", "01:30", "01:59"].map(|utc| draw_at(&mut run, utc)));
    assert_distinct(numbers);
}

#[test]
fn a_stop_under_a_clock_that_was_far_behind_does_not_throw_a_copy_ahead() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.restart_at("2039-05-05 12:00:00", Stop::Fast);
    run.db.run("SELECT leaf_skip_ahead()");
    run.draw_at(LATER_TODAY);
}

#[test]
fn a_return_skips_again_only_for_a_skip_since_the_leap_and_by_the_time_since_then() {
    let mut run = Run::start();
    run.db.run("SELECT leaf_create_format('year', '{yyyy}-{seq:14}'); COMMIT; SELECT leaf_skip_ahead()");
    let serial_at = |run: &mut Run, time| {
        run.server.stop_clock(time);
        run.db.int("SELECT serial FROM leaf_decode_no('year', leaf_next_no('year'))")
    };
    let before = serial_at(&mut run, TODAY);
    serial_at(&mut run, NEXT_YEAR);
    run.back_up();
    assert!(serial_at(&mut run, LATER_TODAY) < before + 10_000);
    run.restore();
    // Five minutes call for about a billion, and the months since New Year for a trillion.
    assert!((1_000_000_000..2_000_000_000).contains(&(serial_at(&mut run, LATER_TODAY) - before)));
}
