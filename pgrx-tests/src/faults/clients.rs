//! The clients of the fault run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use postgres::Error;

use super::cluster::Site;
use super::ledger::{Address, Ledger};
use crate::Db;

pub const PLAIN: &str = "plain";

/// Each tag, how it is made, and the function that draws from it.
pub const TAGS: [(&str, &str, &str); 7] = [
    (PLAIN, "tag('plain', failover_gap => 0)", "id"),
    ("snowflake", "snowflake('snowflake')", "id"),
    ("opaque", "opaque('opaque')", "id"),
    ("code", "code('code', 8)", "no"),
    ("second", "format('second', '{yyMMddHHmmss}{node:3}{seq:4}')", "no"),
    ("minute", "format('minute', '{yyMMddHHmm}{node:3}{seq:9}', scramble => true)", "no"),
    ("series", "format('series', 'S{seq:15}')", "no"),
];

/// What may come before and after a draw. Its values are recorded whether they commit or not.
const WRAPPINGS: [(&str, &str); 4] = [
    ("", ""),
    ("BEGIN", "ROLLBACK"),
    ("BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT s", "ROLLBACK TO s; COMMIT"),
    ("BEGIN; SET LOCAL synchronous_commit = off", "COMMIT"),
];

/// Draws from `site` until told to stop. The only errors allowed are those of a server going away.
pub fn draw(site: Site, mut random: Rng, ledger: &Ledger, stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        let (server, port) = ledger.locate(site);
        let session = Db::connect(port, "postgres", "postgres").and_then(|mut db| {
            for _ in 0..random.usize(1..100) {
                let (before, after) = WRAPPINGS[random.usize(..WRAPPINGS.len())];
                db.attempt(before)?;
                draw_once(&mut db, server, &mut random, ledger)?;
                db.attempt(after)?;
            }
            Ok(())
        });
        if let Err(error) = session {
            let code = error.code().map_or("", |code| code.code());
            assert!(matches!(code, "" | "57P01" | "57P02" | "57P03"), "{server:?} failed: {error:?}");
            // A pause between attempts, so that reconnecting does not slow the restart.
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn draw_once(db: &mut Db, server: Address, random: &mut Rng, ledger: &Ledger) -> Result<(), Error> {
    let (tag, _, function) = TAGS[random.usize(..2 * TAGS.len()).saturating_sub(TAGS.len())];
    let before = ledger.greatest(server, tag);
    if tag != PLAIN {
        let values = db
            .attempt(&format!("SELECT leaf_next_{function}('{tag}') FROM generate_series(1, {})", random.u32(1..50)))?;
        if tag == "snowflake" {
            ledger.check_order(
                server,
                tag,
                before,
                &values.iter().map(|id| id.parse().expect("an ID")).collect::<Vec<_>>(),
            );
        }
        ledger.record(server.site, tag, &values);
    } else if random.u8(..8) == 0 {
        let row = db
            .client
            .query_one("SELECT lower(r), upper(r) FROM leaf_next_range('plain', $1) r", &[&random.i64(1..1000)])?;
        let (start, end): (i64, i64) = (row.get(0), row.get(1));
        ledger.check_order(server, tag, before, &[start, end - 1]);
        ledger.record_runs(server.site, "plain, as ranges", std::iter::once(start..end));
    } else {
        let ids =
            draw_plain(db, if random.bool() { random.i64(1..20) } else { random.i64(1..200_000) }, random.bool())?;
        ledger.check_order(server, tag, before, &ids);
        record_plain(ledger, server.site, &ids);
    }
    Ok(())
}

pub fn draw_plain(db: &mut Db, count: i64, as_batch: bool) -> Result<Vec<i64>, Error> {
    let sql = match as_batch {
        true => "SELECT ARRAY(SELECT leaf_next_ids('plain', $1))",
        false => "SELECT ARRAY(SELECT leaf_next_id('plain') FROM (SELECT generate_series(1, $1::bigint)) x)",
    };
    Ok(db.client.query_one(sql, &[&count])?.get(0))
}

pub fn record_plain(ledger: &Ledger, site: Site, ids: &[i64]) {
    ledger.record_runs(site, PLAIN, ids.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1));
}
