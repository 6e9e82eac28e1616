//! Each kind of tag, what a user would write in its place, and a server that has them all.

use leaf_id_tests::{Config, Db, Server};

pub const PLAIN: &str = "leaf_next_id('plain')";
pub const NEXTVAL: &str = "nextval('plain_seq')";
pub const CACHED: &str = "nextval('cached_seq')";
pub const ORDER_SQL: &str =
    "'ORD' || to_char(clock_timestamp(), 'YYMMDDHH24MISS') || lpad(nextval('plain_seq')::text, 6, '0')";
pub const UUID: &str = "gen_random_uuid()";

/// An expression, and its type.
pub type Contestant = (&'static str, &'static str);

pub struct Pairing {
    pub kind: &'static str,
    /// The tag's name, as a literal.
    pub tag: &'static str,
    pub make: &'static str,
    pub ours: Contestant,
    pub native: Contestant,
}

pub const PAIRINGS: [Pairing; 5] = [
    Pairing {
        kind: "plain",
        tag: "'plain'",
        make: "leaf_create_tag('plain')",
        ours: (PLAIN, "bigint"),
        native: (CACHED, "bigint"),
    },
    Pairing {
        kind: "Snowflake",
        tag: "'snowflake'",
        make: "leaf_create_snowflake('snowflake')",
        ours: ("leaf_next_id('snowflake')", "bigint"),
        native: (
            "(date_part('epoch', clock_timestamp()) * 1000)::bigint << 22 | (nextval('cached_seq') & 4095)",
            "bigint",
        ),
    },
    Pairing {
        kind: "order number",
        tag: "'order_no'",
        make: "leaf_create_format('order_no', 'ORD{yyMMddHHmmss}{seq:6}')",
        ours: ("leaf_next_no('order_no')", "text"),
        native: (ORDER_SQL, "text"),
    },
    Pairing {
        kind: "opaque",
        tag: "'opaque'",
        make: "leaf_create_opaque('opaque')",
        ours: ("leaf_next_id('opaque')", "bigint"),
        native: (UUID, "uuid"),
    },
    Pairing {
        kind: "code",
        tag: "'code'",
        make: "leaf_create_code('code', 8)",
        ours: ("leaf_next_no('code')", "text"),
        native: ("upper(left(md5(random()::text), 8))", "text"),
    },
];

/// The heading of a table with a column for each kind.
pub fn kinds_after(first: &str) -> Vec<&str> {
    [&[first][..], &PAIRINGS.map(|pairing| pairing.kind)].concat()
}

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
    config().start().and(&format!(
        "CREATE SEQUENCE plain_seq; CREATE SEQUENCE cached_seq CACHE 1000; SELECT {};
         CREATE ROLE app LOGIN IN ROLE pg_read_all_data, pg_write_all_data; SELECT leaf_grant('*', 'app')",
        PAIRINGS.map(|pairing| pairing.make).join(", ")
    ))
}
