//! `make demo-cluster`: three shards take orders, and go on when their coordinator stops.

use leaf_id_tests::{Config, Db, Server, Stop, link};

const SHARDS: usize = 3;
const ORDERS_PER_HALF: usize = 150_000;

/// Gives a shard the whole `orders` table: one partition of its own, and the others' as foreign tables.
fn set_up(own: usize, shards: &[Server], coordinator: &Server) {
    let mut db = shards[own].connect();
    db.run(&link(&[coordinator.port]));
    db.run(
        "SELECT leaf_attach('order', 'coordinator', stock => 1000000), leaf_attach('order_no', 'coordinator');
         CREATE EXTENSION postgres_fdw;
         CREATE TABLE orders (
           id       bigint DEFAULT leaf_next_id('order'),
           order_no text   DEFAULT leaf_next_no('order_no'),
           customer integer,
           taken_by integer
         ) PARTITION BY HASH (customer)",
    );
    for (number, Server { port, .. }) in shards.iter().enumerate() {
        let partition =
            format!("orders{number} PARTITION OF orders FOR VALUES WITH (MODULUS {SHARDS}, REMAINDER {number})");
        db.run(&match number == own {
            true => format!("CREATE TABLE {partition}"),
            false => format!(
                "CREATE SERVER shard{number} FOREIGN DATA WRAPPER postgres_fdw
                   OPTIONS (host '127.0.0.1', port '{port}', batch_size '1000', fetch_size '10000');
                 CREATE USER MAPPING FOR postgres SERVER shard{number} OPTIONS (user 'postgres');
                 CREATE FOREIGN TABLE {partition} SERVER shard{number}"
            ),
        });
    }
}

fn load(shards: &[Server]) {
    let rows = ORDERS_PER_HALF / SHARDS;
    let insert = |(number, shard): (usize, &Server)| {
        shard
            .connect()
            .start(&format!("INSERT INTO orders (customer, taken_by) SELECT generate_series(1, {rows}), {number}"))
    };
    shards.iter().enumerate().map(insert).collect::<Vec<_>>().into_iter().for_each(|pending| drop(pending.rows()));
    println!("Loaded {ORDERS_PER_HALF} orders, through all shards at once.");
}

fn show(db: &mut Db, title: &str, sql: &str) {
    println!("\n{title}");
    db.rows(sql).iter().for_each(|row| println!("  {}", row.replace('|', "  ")));
}

fn main() {
    let tags = "SELECT leaf_create_tag('order'), leaf_create_format('order_no', 'ORD{yyMMddHHmmss}{node:2}{seq:6}')";
    let (mut coordinator, _) = Config::stock().start().and(tags);
    let shards: [Server; SHARDS] = std::array::from_fn(|_| Config::stock().start());
    (0..SHARDS).for_each(|own| set_up(own, &shards, &coordinator));
    println!(
        "Started a coordinator on port {}, and shards on {:?}.",
        coordinator.port,
        shards.each_ref().map(|shard| shard.port)
    );

    load(&shards);
    coordinator.stop(Stop::Immediate);
    println!("Stopped the coordinator.");
    load(&shards);

    let db = &mut shards[0].connect();
    let by_shard = "SELECT taken_by, count(*), min(id), max(id), max(order_no) FROM orders GROUP BY 1 ORDER BY 1";
    show(db, "Shard that took them, orders, lowest ID, highest ID, last order number", by_shard);
    show(db, "Partition, orders", "SELECT tableoid::regclass, count(*) FROM orders GROUP BY 1 ORDER BY 1");
    show(
        db,
        "On the first shard: tag, stock left, node number",
        "SELECT biz_tag, stock_remaining, node FROM leaf_status ORDER BY 1",
    );
    let totals = "SELECT count(*), count(DISTINCT id), count(DISTINCT order_no) FROM orders";
    show(db, "Orders, distinct IDs, distinct order numbers", totals);
    assert_eq!(db.text(totals), [(2 * ORDERS_PER_HALF).to_string().as_str(); 3].join("|"));
}
