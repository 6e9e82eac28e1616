//! The server, the contestants and the stopwatch that all sections share.

use std::sync::Barrier;
use std::time::Instant;
use std::{fs, thread};

use leaf_id_tests::{Config, Db, Server, output_of};

pub const ROUNDS: usize = 5;

pub const NEXTVAL: &str = "nextval('plain_seq')";
pub const CACHED: &str = "nextval('cached_seq')";
pub const ORDER_SQL: &str =
    "'ORD' || to_char(clock_timestamp(), 'YYMMDDHH24MISS') || lpad(nextval('plain_seq')::text, 6, '0')";
pub const UUID: &str = "gen_random_uuid()";

/// A kind of tag, and what a user would write in its place.
pub struct Pairing {
    pub kind: &'static str,
    pub ours: (&'static str, &'static str),
    pub native: (&'static str, &'static str),
}

/// Each expression comes with its type.
pub const PAIRINGS: [Pairing; 5] = [
    Pairing { kind: "plain", ours: ("leaf_next_id('plain')", "bigint"), native: (CACHED, "bigint") },
    Pairing {
        kind: "Snowflake",
        ours: ("leaf_next_id('snowflake')", "bigint"),
        native: (
            "(date_part('epoch', clock_timestamp()) * 1000)::bigint << 22 | (nextval('cached_seq') & 4095)",
            "bigint",
        ),
    },
    Pairing { kind: "order number", ours: ("leaf_next_no('order_no')", "text"), native: (ORDER_SQL, "text") },
    Pairing { kind: "opaque", ours: ("leaf_next_id('opaque')", "bigint"), native: (UUID, "uuid") },
    Pairing {
        kind: "code",
        ours: ("leaf_next_no('code')", "text"),
        native: ("upper(left(md5(random()::text), 8))", "text"),
    },
];

/// Gives the tags that follow the clock their whole lead again, so that a burst is not paced.
pub const RESET_LEAD: &str = "SELECT leaf_restart('snowflake'), leaf_restart('order_no'); \
    SELECT leaf_next_id('snowflake'), leaf_next_no('order_no')";

/// PostgreSQL's defaults, fsync included, but for room to load data and to lock 100,000 sequences.
pub fn config() -> Config {
    Config::stock()
        .set("leaf_id.node_id = 1")
        .set("max_wal_size = 4GB")
        .set("max_locks_per_transaction = 2048")
        .set("jit = off")
}

pub fn server() -> (Server, Db) {
    config().start().and(
        "CREATE SEQUENCE plain_seq; CREATE SEQUENCE cached_seq CACHE 1000;
         SELECT leaf_create_tag('plain'), leaf_create_snowflake('snowflake'), leaf_create_opaque('opaque'),
                leaf_create_format('order_no', 'ORD{yyMMddHHmmss}{seq:6}'), leaf_create_code('code', 8)",
    )
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median result of each contestant. They take turns, after one round to warm up, and each
/// round starts with another of them.
pub fn race<C, const N: usize>(contestants: [C; N], mut measure: impl FnMut(&C) -> f64) -> [f64; N] {
    let mut samples: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    for round in 0..=ROUNDS {
        for turn in (0..N).map(|turn| (turn + round) % N) {
            let sample = measure(&contestants[turn]);
            samples[turn].extend((round > 0).then_some(sample));
        }
    }
    samples.map(median)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// Nanoseconds for each of `count` things that `sql` does.
pub fn nanos_each(db: &mut Db, sql: &str, count: u64) -> f64 {
    seconds(|| db.run(sql)) * 1e9 / count as f64
}

pub fn count_of(expression: &str, rows: u64) -> String {
    format!("SELECT count({expression}) FROM (SELECT generate_series(1, {rows})) x")
}

/// Nanoseconds a row for each client, when all evaluate `expression` for `rows` rows at once.
pub fn nanos_a_row(clients: &mut [Db], expression: &str, rows: u64) -> f64 {
    let (sql, start) = (count_of(expression, rows), Barrier::new(clients.len()));
    let elapsed = seconds(|| {
        thread::scope(|scope| {
            for db in clients {
                scope.spawn(|| {
                    start.wait();
                    db.run(&sql);
                });
            }
        });
    });
    elapsed * 1e9 / rows as f64
}

/// Runs `script` with pgbench, and returns the transactions a second.
pub fn pgbench(server: &Server, script: &str, options: &str) -> f64 {
    let file = server.home().join("script");
    fs::write(&file, script).expect("the script can be written");
    let report =
        output_of(server.program("pgbench").current_dir(server.home()).arg("-nf").arg(file).args(options.split(' ')));
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    rate.expect("pgbench reports a rate")
}

/// The same, but returns each transaction's microseconds in rising order too.
pub fn pgbench_latencies(server: &Server, script: &str, options: &str) -> (f64, Vec<f64>) {
    let rate = pgbench(server, script, &format!("{options} --log --log-prefix=latencies"));
    let mut latencies = Vec::new();
    for entry in fs::read_dir(server.home()).expect("the directory can be read").flatten() {
        if entry.file_name().to_string_lossy().starts_with("latencies") {
            let log = fs::read_to_string(entry.path()).expect("the log can be read");
            latencies.extend(log.lines().filter_map(|line| line.split(' ').nth(2)?.parse::<f64>().ok()));
            fs::remove_file(entry.path()).expect("the log can be removed");
        }
    }
    latencies.sort_by(f64::total_cmp);
    (rate, latencies)
}

pub fn percentile(sorted: &[f64], percent: f64) -> f64 {
    sorted[((sorted.len() - 1) as f64 * percent / 100.0) as usize]
}

pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

/// Two costs, and how many times faster ours is.
pub fn versus([ours, native]: [f64; 2]) -> String {
    let places = usize::from(ours.max(native) < 100.0);
    format!("{ours:.places$} / {native:.places$} ({:.2}x)", native / ours)
}
