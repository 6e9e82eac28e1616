CREATE FUNCTION leaf_attach(
    tag text, upstream text, stock bigint DEFAULT 10000000,
    description text DEFAULT NULL, if_not_exists boolean DEFAULT false
) RETURNS boolean
    VOLATILE PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_attach_wrapper';
COMMENT ON FUNCTION leaf_attach IS 'makes a tag that leases from the tag of that name on a foreign server';

CREATE FUNCTION _leaf_lease(tag text, stock bigint, with_node boolean) RETURNS text
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_lease_wrapper';
COMMENT ON FUNCTION _leaf_lease IS 'called by shards: leases a block of values, a node number, or both';

CREATE FUNCTION _leaf_confirm_lease(tag text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_confirm_lease_wrapper';
COMMENT ON FUNCTION _leaf_confirm_lease IS 'called by shards: waits until a synchronous standby has all that is committed';

-- Before PostgreSQL 17, nothing can interrupt dblink while it waits for a result. So this polls.
CREATE FUNCTION _leaf_ask_upstream(dblink regnamespace, query text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    busy   integer;
    answer text;
BEGIN
    EXECUTE format('SELECT %s.dblink_send_query($1, $2)', dblink) USING 'leaf_id'::text, query;
    LOOP
        EXECUTE format('SELECT %s.dblink_is_busy($1)', dblink) INTO busy USING 'leaf_id'::text;
        EXIT WHEN busy = 0;
        PERFORM pg_sleep(0.001);
    END LOOP;
    EXECUTE format('SELECT * FROM %s.dblink_get_result($1) AS t (answer text)', dblink) INTO answer USING 'leaf_id'::text;
    -- The connection is free again only after an empty result.
    EXECUTE format('SELECT FROM %s.dblink_get_result($1) AS t (answer text)', dblink) USING 'leaf_id'::text;
    RETURN answer;
END
$$;
COMMENT ON FUNCTION _leaf_ask_upstream IS 'runs a query on the open connection to a coordinator';

CREATE FUNCTION _leaf_call_upstream(upstream text, tag text, stock bigint, with_node boolean) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dblink  regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'dblink');
    hang_up text := format('SELECT %s.dblink_disconnect(''leaf_id''::text)', dblink);
    schema  text;
    lease   text;
BEGIN
    IF dblink IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('tag "%s" needs the dblink extension to reach its coordinator', tag),
            HINT = 'As a superuser, run CREATE EXTENSION dblink;';
    END IF;
    -- dblink would take any other name for a connection string. That could hold a password.
    IF NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvname::text = upstream) THEN
        RAISE undefined_object USING
            MESSAGE = format('the upstream of tag "%s" is not the name of a foreign server', tag),
            HINT = 'Make one with CREATE SERVER and CREATE USER MAPPING, and pass its name.';
    END IF;

    EXECUTE format('SELECT %s.dblink_connect($1, $2)', dblink) USING 'leaf_id'::text, upstream;
    BEGIN
        schema := @extschema@._leaf_ask_upstream(dblink,
            'SELECT extnamespace::pg_catalog.regnamespace FROM pg_catalog.pg_extension WHERE extname = ''leaf_id'''::text);
        IF schema IS NULL THEN
            RAISE undefined_object USING
                MESSAGE = format('the leaf_id extension is not installed on server "%s"', upstream),
                HINT = format('There, run CREATE EXTENSION leaf_id; and make the tag "%s".', tag);
        END IF;
        lease := @extschema@._leaf_ask_upstream(dblink,
            format('SELECT %s._leaf_lease(%L::text, %L::bigint, %L::boolean)', schema, tag, stock, with_node));
        IF lease::json ->> 'node' IS NOT NULL THEN
            PERFORM @extschema@._leaf_ask_upstream(dblink, format('SELECT %s._leaf_confirm_lease(%L::text)', schema, tag));
        END IF;
    EXCEPTION WHEN OTHERS OR query_canceled THEN
        EXECUTE hang_up;
        RAISE;
    END;
    EXECUTE hang_up;
    RETURN lease;
END
$$;
COMMENT ON FUNCTION _leaf_call_upstream IS 'connects to a coordinator as the current user and takes one lease';
