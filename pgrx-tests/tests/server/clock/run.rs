//! A server whose clock moves only when told to.

use leaf_id_tests::*;

const TAGS: &str = "SELECT leaf_create_snowflake('s'), leaf_create_format('day', '{yyyyMMdd}-{seq:4}'),
    leaf_create_format('second', '{yyMMddHHmmss}-{seq:4}')";
pub const TODAY: &str = "2040-05-05 12:00:00";
pub const LATER_TODAY: &str = "2040-05-05 12:05:00";
pub const NEXT_YEAR: &str = "2041-05-05 12:00:00";

/// Such a server, and all that has been drawn from it.
pub struct Run {
    pub server: Server,
    pub db: Db,
    drawn: Vec<String>,
}

impl Run {
    pub fn start() -> Self {
        Self::on(Config::test())
    }

    pub fn on(config: Config) -> Self {
        let server = config.fake_clock().start();
        server.stop_clock(TODAY);
        let (server, db) = server.and(TAGS);
        Self { server, db, drawn: Vec::new() }
    }

    /// Draws 100 of each at `time`, which must show that day. Returns the first daily number.
    #[track_caller]
    pub fn draw_at(&mut self, time: &str) -> String {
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

    /// Keeps the tags' rows, as a dump does.
    pub fn back_up(&mut self) {
        self.db.run("CREATE TABLE saved AS TABLE id_segment");
    }

    pub fn restore(&mut self) {
        self.db.run("DELETE FROM id_segment; INSERT INTO id_segment TABLE saved");
    }

    /// Restarts with the clock running from `time`, since a server cannot stop while that stands still.
    pub fn restart_at(&mut self, time: &str, how: Stop) {
        self.server.set_clock(self.db.value(&format!("SELECT extract(epoch FROM timestamp '{time}')")));
        self.db = self.server.restart(how);
    }
}
