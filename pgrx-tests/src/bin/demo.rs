//! `make demo`: a million orders on a throwaway server, then psql.

use std::io::IsTerminal;

use leaf_id_tests::Config;
use signal_hook::consts::{SIGHUP, SIGINT};

const SCRIPT: [&str; 7] = [
    "SELECT leaf_create_tag('order'), leaf_create_format('order_no', 'ORD{yyMMddHHmmss}{seq:6}')",
    "CREATE TABLE orders (
  id       bigint PRIMARY KEY DEFAULT leaf_next_id('order'),
  order_no text   UNIQUE      DEFAULT leaf_next_no('order_no'),
  amount   integer NOT NULL
)",
    r"\timing on",
    "INSERT INTO orders (amount) SELECT n % 500 + 1 FROM generate_series(1, 1000000) n",
    r"\timing off",
    "(SELECT * FROM orders ORDER BY id LIMIT 3) UNION ALL (SELECT * FROM orders ORDER BY id DESC LIMIT 3) ORDER BY id",
    "SELECT biz_tag, kind, last_id, issued, refills, stalls, effective_step, refill_p99_ms FROM leaf_status",
];

fn main() {
    let server = Config::stock().shielded().start();
    // Ctrl-C, and the closing of the terminal, are for psql. We must live on to stop the server.
    for signal in [SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Default::default()).expect("the signal can be caught");
    }

    let mut psql = server.program("psql");
    psql.args(["--no-psqlrc", "--echo-queries", "--pset=pager=off", "--set=ON_ERROR_STOP=1"]);
    psql.args(SCRIPT.iter().flat_map(|statement| ["--command", statement]));
    assert!(psql.status().expect("psql starts").success(), "the demo failed");

    if std::io::stdin().is_terminal() {
        println!("Try SELECT leaf_next_id('order'); and quit with \\q, which removes the server.");
        server.program("psql").arg("--no-psqlrc").env("PSQL_HISTORY", "/dev/null").status().expect("psql starts");
    }
}
