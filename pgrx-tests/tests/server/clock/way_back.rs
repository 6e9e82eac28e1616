//! Coming back from a clock that was wrongly set forward.

use leaf_id_tests::*;

const TAGS: &str = "SELECT leaf_create_snowflake('s'), leaf_create_format('day', '{yyyyMMdd}-{seq:4}'),
    leaf_create_format('second', '{yyMMddHHmmss}-{seq:4}')";
const TODAY: &str = "2040-05-05 12:00:00";
const LATER_TODAY: &str = "2040-05-05 12:05:00";
const NEXT_YEAR: &str = "2041-05-05 12:00:00";

/// A server whose clock moves only when told to, and all that has been drawn from it.
struct Run {
    server: Server,
    db: Db,
    drawn: Vec<String>,
}

impl Run {
    fn start() -> Self {
        let server = Config::test().fake_clock().start();
        server.stop_clock(TODAY);
        let (server, db) = server.and(TAGS);
        Self { server, db, drawn: Vec::new() }
    }

    /// Draws 100 of each at `time`, which must show that day. Returns the first daily number.
    #[track_caller]
    fn draw_at(&mut self, time: &str) -> String {
        self.server.stop_clock(time);
        let first = self.drawn.len();
        for (tag, kind) in [("day", "no"), ("second", "no"), ("s", "id")] {
            let values = self.db.rows(&format!("SELECT leaf_next_{kind}('{tag}') FROM generate_series(1, 100)"));
            for value in [&values[0], &values[99]] {
                let day =
                    format!("SELECT (issued_at AT TIME ZONE 'UTC')::date FROM leaf_decode_{kind}('{tag}', '{value}')");
                assert_eq!(self.db.text(&day), time[..10], "{value} of {tag}");
            }
            self.drawn.extend(values);
        }
        assert_distinct(self.drawn.clone());
        self.drawn[first].clone()
    }

    fn restart(&mut self, how: Stop) {
        self.server.shift_clock(0.0);
        self.db = self.server.restart(how);
    }
}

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
        run.restart(how);
        run.draw_at(today);
        run.restart(how);
    }
    run.draw_at(NEXT_YEAR);
}

#[test]
fn a_copy_that_first_drew_under_a_wrong_clock_still_clears_its_source() {
    let mut run = Run::start();
    run.draw_at(TODAY);
    run.db.run("CREATE TABLE saved AS TABLE id_segment");
    (0..5).for_each(|_| drop(run.draw_at(LATER_TODAY)));
    run.db.run("DELETE FROM id_segment; INSERT INTO id_segment TABLE saved");
    run.draw_at(NEXT_YEAR);
    run.draw_at(LATER_TODAY);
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
