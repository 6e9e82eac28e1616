//! Indexes that a superuser adds to the tables, or rebuilds.

use leaf_id_tests::*;

#[test]
fn tags_are_found_beside_an_index_of_another_collation_and_after_a_reindex() {
    // Not every build has ICU, nor every machine a locale that sorts unlike "C".
    let server = Config::test().start();
    let locale = server.home().join("en_US.UTF-8");
    output_of(Installation::as_server_user("localedef").args(["-i", "en_US", "-f", "UTF-8"]).arg(locale));
    let (server, mut db) = server.and("CREATE COLLATION english (locale = 'en_US.UTF-8')");
    assert!(db.is("SELECT 'a' < 'B' COLLATE english"));
    db.run(
        "SELECT leaf_create_tag(tag), leaf_grant(tag, 'public') FROM unnest('{a,B,c,D,_e,é}'::text[]) tag; CREATE ROLE app;
           CREATE INDEX ON leaf_catalog.id_segment (biz_tag COLLATE english); CREATE INDEX ON leaf_catalog.id_segment (lifetime DESC);
           CREATE INDEX ON leaf_catalog.id_segment USING hash (biz_tag);
           CREATE INDEX ON leaf_catalog.id_segment_grant (biz_tag COLLATE english)",
    );
    for index in ["id_segment_pkey", "id_segment_lifetime_key", "id_segment_grant_biz_tag_idx"] {
        db.run(&format!("REINDEX INDEX CONCURRENTLY leaf_catalog.{index}"));
    }
    let draw = "SET ROLE app; SELECT leaf_next_id(tag) FROM unnest('{a,B,c,D,_e,é}'::text[]) tag";
    assert_eq!(server.connect().ints(draw), [1; 6]);
    assert_eq!(db.text("SELECT leaf_create_tag('a', if_not_exists => true), leaf_create_tag('F')"), "f|t");
    assert_eq!(db.next("F"), 1);
}

#[test]
fn a_new_tag_that_breaks_a_unique_index_is_refused() {
    let (_server, mut db) = Server::with(
        "CREATE UNIQUE INDEX ON leaf_catalog.id_segment (description); SELECT leaf_create_tag('t', description => 'same');
         SET statement_timeout = '10s'",
    );
    for option in ["false", "true"] {
        db.fails("23505", &format!("SELECT leaf_create_tag('u', description => 'same', if_not_exists => {option})"));
    }
    assert_eq!(db.text("SELECT leaf_create_tag('u', description => 'other'), leaf_next_id('u')"), "t|1");
}
