//! `make demo-cluster`: three shards take orders, and go on when their coordinator stops.

use leaf_id_tests::{Config, Db, Server, Stop, link};

const SHARDS: usize = 3;
const ORDERS_PER_HALF: usize = 150_000;

fn show(db: &mut Db, title: &str, sql: &str) {
    println!("\n{title}");
    db.rows(sql).iter().for_each(|row| println!("  {}", row.replace('|', "  ")));
}

fn load(shards: &[Server]) {
    let insert = |(number, shard): (usize, &Server)| {
        let rows = ORDERS_PER_HALF / SHARDS;
        shard.connect().start(&format!(
            "INSERT INTO orders (shard, amount) SELECT {number}, n % 500 + 1 FROM generate_series(1, {rows}) n"
        ))
    };
    shards.iter().enumerate().map(insert).collect::<Vec<_>>().into_iter().for_each(|pending| drop(pending.rows()));
    println!("Loaded {ORDERS_PER_HALF} orders, on all shards at once.");
}

fn main() {
    let (mut coordinator, _) = Config::stock()
        .start()
        .and("SELECT leaf_create_tag('order'), leaf_create_format('order_no', 'ORD{yyMMddHHmmss}{node:2}{seq:6}')");
    let shards: [Server; SHARDS] = std::array::from_fn(|_| {
        let (shard, mut db) = Config::stock().start().and(&link(&[coordinator.port]));
        db.run(
            "SELECT leaf_attach('order', 'coordinator', stock => 1000000), leaf_attach('order_no', 'coordinator');
             CREATE TABLE orders (
               id       bigint PRIMARY KEY DEFAULT leaf_next_id('order'),
               order_no text   UNIQUE      DEFAULT leaf_next_no('order_no'),
               shard    integer NOT NULL,
               amount   integer NOT NULL)",
        );
        shard
    });
    println!(
        "Started a coordinator on port {}, and shards on {:?}.",
        coordinator.port,
        shards.each_ref().map(|shard| shard.port)
    );

    // The first shard also holds the table that is partitioned across them all.
    let mut router = shards[0].connect();
    router.run("CREATE EXTENSION postgres_fdw; CREATE TABLE all_orders (LIKE orders) PARTITION BY LIST (shard)");
    for (number, Server { port, .. }) in shards.iter().enumerate() {
        router.run(&format!(
            "CREATE SERVER shard{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', fetch_size '10000');
             CREATE USER MAPPING FOR postgres SERVER shard{number};
             CREATE FOREIGN TABLE orders{number} PARTITION OF all_orders FOR VALUES IN ({number})
               SERVER shard{number} OPTIONS (table_name 'orders')"
        ));
    }

    load(&shards);
    coordinator.stop(Stop::Immediate);
    println!("Stopped the coordinator.");
    load(&shards);

    let by_shard = "SELECT shard, count(*), min(id), max(id), max(order_no) FROM all_orders GROUP BY 1 ORDER BY 1";
    show(&mut router, "shard, orders, lowest ID, highest ID, last order number", by_shard);
    show(
        &mut router,
        "On the first shard: tag, stock left, node number",
        "SELECT biz_tag, stock_remaining, node FROM leaf_status ORDER BY 1",
    );
    let totals = "SELECT count(*), count(DISTINCT id), count(DISTINCT order_no) FROM all_orders";
    show(&mut router, "orders, distinct IDs, distinct order numbers", totals);
    assert_eq!(router.text(totals), [(2 * ORDERS_PER_HALF).to_string().as_str(); 3].join("|"));
}
