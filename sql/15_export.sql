CREATE FUNCTION leaf_catalog._leaf_creation(tag leaf_catalog.id_segment) RETURNS text
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'creation_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_creation IS 'the start of the call that makes such a tag';

CREATE OR REPLACE FUNCTION leaf_export() RETURNS SETOF text
    STABLE PARALLEL RESTRICTED LANGUAGE sql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO'
AS $$
    WITH named AS (SELECT t.*, t AS tag FROM leaf_catalog.id_segment t WHERE leaf_catalog._leaf_shown_name(biz_tag, sequence) = biz_tag)
    SELECT format('SELECT %s.%s;', leaf_catalog._leaf_schema(), call) FROM (
        -- A tag that is made here goes through its templates again, so that all its numbers decode.
        SELECT 1, biz_tag, CASE WHEN past_templates IS NULL THEN creation
                                ELSE format('leaf_set_template(%L, template) FROM %s.%s is_made, pg_catalog.unnest(%L::text[]) template WHERE is_made',
                                            biz_tag, leaf_catalog._leaf_schema(), creation, past_templates[2:] || template) END
        FROM named, concat(leaf_catalog._leaf_creation(tag), ', description => ' || quote_literal(description), ', if_not_exists => true)') creation

        -- The schema's dump has the sequence that a tag follows, but not the tie between them.
        UNION
        SELECT 3, d.biz_tag, format('leaf_adopt(%L, %L, %L)', d.relation, d.column_name, d.biz_tag)
        FROM named t JOIN leaf_catalog._leaf_defaults(false) d USING (biz_tag)
        WHERE pg_get_serial_sequence(d.relation::text, d.column_name) = t.sequence::text

        -- Whoever runs these statements will own the tags, so the present owner needs a grant.
        UNION
        SELECT 2, biz_tag, format('leaf_grant(%L, %L, missing_ok => true%s)', biz_tag, role, CASE WHEN may_lease THEN ', lease => true' END)
        FROM (SELECT biz_tag, grantee::text, may_lease FROM leaf_catalog.id_segment_grant
              UNION
              SELECT biz_tag, owner::text, false FROM named) grants (biz_tag, role, may_lease)
        WHERE role <> ''
    ) statements (phase, biz_tag, call)
    ORDER BY phase, biz_tag, call
$$;
COMMENT ON FUNCTION leaf_export IS 'idempotent statements that recreate the tags and grants, without counters or keys';
