//! PgBouncer in transaction mode.

use leaf_id_tests::*;

#[test]
fn each_client_gets_its_own_rows_id() {
    let (server, mut db) = Server::with(
        "SELECT leaf_create_tag('t'); CREATE TABLE o (id bigint PRIMARY KEY DEFAULT leaf_next_id('t'), client int)",
    );
    let pooler = Program::pgbouncer(&server);
    let clients = (0..8).map(|client| {
        let mut pooled = postgres::Config::new()
            .host("127.0.0.1")
            .port(pooler.port)
            .user("postgres")
            .connect(postgres::NoTls)
            .unwrap();
        std::thread::spawn(move || {
            let insert = format!("INSERT INTO o (client) VALUES ({client}) RETURNING id");
            let id = |message| match message {
                postgres::SimpleQueryMessage::Row(row) => row.get(0)?.parse::<i64>().ok(),
                _ => None,
            };
            (0..200).flat_map(|_| pooled.simple_query(&insert).unwrap()).filter_map(id).collect::<Vec<_>>()
        })
    });
    for (client, thread) in clients.collect::<Vec<_>>().into_iter().enumerate() {
        let ids = thread.join().unwrap();
        assert_eq!(ids.len(), 200);
        assert_eq!(ids, db.ints(&format!("SELECT id FROM o WHERE client = {client} ORDER BY id")));
    }
}
