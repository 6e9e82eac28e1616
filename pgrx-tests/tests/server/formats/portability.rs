//! Every layout in another database: exported, and in another encoding.

use leaf_id_tests::*;

#[test]
fn an_export_makes_each_layout_again() {
    const LAYOUTS: &str =
        "SELECT biz_tag, kind, template, past_templates, time_zone, year_starts, code_length, check_char, alphabet,
        nullif(prefix, ''), group_size, epoch, node_bits, sequence_bits, tick_ms, node_last FROM id_segment ORDER BY 1";
    let (server, mut db) = Server::with(
        r"SELECT leaf_create_format('fiscal', 'l''été\{FY:yy-yy}/{seq:5+}{luhn}', 'Asia/Kolkata', year_starts => 4),
                 leaf_create_format('changed', 'A{seq:4}'), leaf_set_template('changed', 'B{seq}'),
                 leaf_set_template('changed', 'C,''{seq}'),
                 leaf_create_code('gift', 15, true, alphabet => '0123456789ABCDEF', prefix => 'G-', group_size => 4),
                 leaf_create_public_id('customer', 'cus_'), leaf_create_public_id('bare', key => '\x000102030405060708090a0b0c0d0e0f'),
                 leaf_create_snowflake('sony', '2014-09-01', 16, 8, tick_ms => 10, node_last => true)",
    );
    let script = db.rows("SELECT leaf_export()").join("\n");
    assert!(!script.contains("key"), "{script}");
    let mut copy = server.database("copy");
    for db in [&mut copy, &mut db] {
        db.run(&script);
        assert_eq!(db.rows("SELECT leaf_export()").join("\n"), script);
    }
    assert_eq!(copy.rows(LAYOUTS), db.rows(LAYOUTS));
}

#[test]
fn a_latin1_database_counts_characters_and_decodes() {
    let (server, _) = Server::with("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let mut db = server.connect_as("latin", "postgres");
    db.run(
        "CREATE EXTENSION leaf_id;
         SELECT leaf_create_format('reçu', 'Nº{arg}·{seq}{mod97}'), leaf_create_code('c', group_size => 3), leaf_create_public_id('é', 'e_')",
    );
    assert_eq!(db.text("SELECT length(leaf_next_no('reçu', repeat('é', 64)))"), "70");
    let number = db.text("SELECT leaf_next_no('reçu', 'Zoë')");
    assert!(number.starts_with("NºZoë·2"), "{number}");
    db.run("SELECT leaf_set_template('reçu', 'Ü{seq:3}')");
    assert_eq!(db.next_no("reçu"), "Ü003");
    let mut decoded =
        |tag, typed: &str| db.text(&format!("SELECT canonical, args FROM leaf_decode_no('{tag}', '{typed}')"));
    assert_eq!(decoded("reçu", &format!("{number}\u{a0}")), format!("{number}|{{Zoë}}"));
    assert_eq!(decoded("reçu", "ü\u{ad}003"), "Ü003|∅");
    assert!(
        db.is(
            "SELECT (leaf_decode_no('c', replace(code, '-', chr(173)))).canonical = code FROM leaf_next_no('c') code"
        )
    );
    assert_eq!(
        db.text("SELECT leaf_decode('é', leaf_encode('é', 5)), leaf_decode('é', 'e_' || repeat('é', 24))"),
        "5|∅"
    );
}
