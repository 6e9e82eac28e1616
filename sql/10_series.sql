CREATE TABLE leaf_catalog.leaf_series_counter (
    biz_tag text COLLATE "C" NOT NULL,
    key     text COLLATE "C" NOT NULL,
    period  date   NOT NULL,
    last    bigint NOT NULL,
    PRIMARY KEY (biz_tag, key, period)
) USING heap WITH (fillfactor = 80);
SELECT pg_catalog.pg_extension_config_dump('leaf_catalog.leaf_series_counter', '');

COMMENT ON TABLE leaf_catalog.leaf_series_counter IS 'one row for each key and period of a series';
COMMENT ON INDEX leaf_catalog.leaf_series_counter_pkey IS 'finds a counter';
COMMENT ON COLUMN leaf_catalog.leaf_series_counter.biz_tag IS 'the series';
COMMENT ON COLUMN leaf_catalog.leaf_series_counter.key IS 'the key, as text';
COMMENT ON COLUMN leaf_catalog.leaf_series_counter.period IS 'the period''s first day, or -infinity if the series never restarts';
COMMENT ON COLUMN leaf_catalog.leaf_series_counter.last IS 'the last serial given';

-- Restoring a bound table's rows makes counters too, and may come first.
CREATE FUNCTION leaf_catalog._leaf_merge_counter() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    twin bigint;
BEGIN
    DELETE FROM leaf_catalog.leaf_series_counter c WHERE (c.biz_tag, c.key, c.period) = (NEW.biz_tag, NEW.key, NEW.period)
    RETURNING c.last INTO twin;
    NEW.last := greatest(NEW.last, twin);
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_merge_counter IS 'trigger: a counter that is inserted twice keeps its greater count';

CREATE TRIGGER leaf_merge BEFORE INSERT ON leaf_catalog.leaf_series_counter
    FOR EACH ROW EXECUTE FUNCTION leaf_catalog._leaf_merge_counter();
ALTER TABLE leaf_catalog.leaf_series_counter ENABLE ALWAYS TRIGGER leaf_merge;
COMMENT ON TRIGGER leaf_merge ON leaf_catalog.leaf_series_counter IS 'lets a dump or a subscription bring a counter that exists';

CREATE TRIGGER repack_trigger AFTER TRUNCATE ON leaf_catalog.leaf_series_counter
    WHEN (false) EXECUTE FUNCTION leaf_catalog._leaf_guard();
COMMENT ON TRIGGER repack_trigger ON leaf_catalog.leaf_series_counter IS 'keeps pg_repack away; use VACUUM FULL';

-- Each function takes keys and times of several types, with no cast. A cast from date or timestamp would go by the
-- connection's zone. So would a bare '2027-01-01', which PostgreSQL takes for a timestamptz unless text is on offer.
DO $do$
DECLARE
    overload record;
BEGIN
    FOR overload IN
        SELECT name, pg_catalog.concat_ws(', ', head, key, at, tail) AS parameters, result, symbol, comment,
               pg_catalog.regexp_replace(pg_catalog.concat_ws(', ', head, key, at, tail), ' DEFAULT [^,]*', '', 'g') AS signature
        FROM (VALUES ('leaf_series_id', 'tag text', NULL, 'bigint', 'series_id', 'the next number of a series with no template'),
                     ('leaf_series_no', 'tag text', 'args text[] DEFAULT NULL', 'text', 'series_no', 'the next number of a series'),
                     ('leaf_advance', 'tag text, past bigint', NULL, 'void', 'advance_counter', 'moves one counter of a series forward')
             ) functions (name, head, tail, result, symbol, comment),
             (VALUES ('text'), ('bigint'), ('uuid')) keys (key_type),
             (VALUES ('at text DEFAULT NULL', false), ('at timestamptz', true), ('at timestamp', true), ('at date', true)) times (parameter, is_typed),
             LATERAL (SELECT CASE WHEN name <> 'leaf_series_id' THEN parameter END,
                             pg_catalog.concat('key ', key_type, CASE WHEN key_type = 'text' AND NOT is_typed AND name <> 'leaf_advance'
                                                                      THEN ' DEFAULT ' || pg_catalog.quote_literal('') END)) chosen (at, key)
        WHERE NOT (is_typed AND name = 'leaf_series_id')
    LOOP
        EXECUTE pg_catalog.format('CREATE FUNCTION %s(%s) RETURNS %s VOLATILE PARALLEL UNSAFE LANGUAGE c AS %L, %L',
                                  overload.name, overload.parameters, overload.result, 'MODULE_PATHNAME', overload.symbol || '_wrapper');
        EXECUTE pg_catalog.format('COMMENT ON FUNCTION %s(%s) IS %L', overload.name, overload.signature, overload.comment);
    END LOOP;
END
$do$;

-- These are for a time and no key. Their bodies are bound now, so they name no schema. The type name takes a
-- bare literal: with text, that call could not be told from the one that takes a key.
DO $do$
DECLARE
    type text;
BEGIN
    FOREACH type IN ARRAY '{date,timestamp,timestamptz,name}'::text[] LOOP
        EXECUTE pg_catalog.format($$
            CREATE FUNCTION leaf_advance(tag text, past bigint, at %1$s) RETURNS void
                VOLATILE PARALLEL UNSAFE LANGUAGE sql BEGIN ATOMIC SELECT leaf_advance(tag, past, ''::text, at::%2$s); END;
            COMMENT ON FUNCTION leaf_advance(text, bigint, %1$s) IS 'moves one counter of a series forward'
        $$, type, CASE type WHEN 'name' THEN 'text' ELSE type END);
        CONTINUE WHEN type = 'name';
        EXECUTE pg_catalog.format($$
            CREATE FUNCTION leaf_series_no(tag text, at %1$s, args text[] DEFAULT NULL) RETURNS text
                VOLATILE PARALLEL UNSAFE LANGUAGE sql RETURN leaf_series_no(tag, ''::text, at, args);
            COMMENT ON FUNCTION leaf_series_no(text, %1$s, text[]) IS 'the next number of a series'
        $$, type);
    END LOOP;
END
$do$;

CREATE FUNCTION leaf_catalog._leaf_series_shape(tag text, OUT start bigint, OUT last_serial bigint, OUT is_text boolean, OUT arguments integer)
    RETURNS SETOF record
    STABLE STRICT PARALLEL RESTRICTED ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'series_shape_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_series_shape IS 'one row for a series that the caller may draw from, or else an error';

CREATE TYPE leaf_catalog._leaf_place AS (key text, period date, serial bigint);
COMMENT ON TYPE leaf_catalog._leaf_place IS 'a counter of a series, and a serial of it';

CREATE FUNCTION leaf_catalog._leaf_series_place(tag text, key "any", number "any") RETURNS leaf_catalog._leaf_place
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'series_place_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_series_place IS 'where the number of a row with this key belongs, if the series could have given it';

CREATE FUNCTION leaf_decode_key(tag text, no text) RETURNS text
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'decode_key_wrapper';
COMMENT ON FUNCTION leaf_decode_key IS 'the {key} in a number of a series';

CREATE FUNCTION leaf_catalog._leaf_series_cover(tag text, key text, period date, past bigint) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'series_cover_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_series_cover IS 'moves a counter past a serial, for one who may advance it';

CREATE FUNCTION leaf_catalog._leaf_series_last(tag text, key text, period date, stored bigint) RETURNS bigint
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'series_last_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_series_last IS 'a counter''s last serial, with what this transaction has yet to write';

CREATE VIEW leaf_catalog.leaf_series_status AS
SELECT biz_tag, key, nullif(period, '-infinity') AS period, seen AS last
FROM leaf_catalog.leaf_series_counter, LATERAL (SELECT leaf_catalog._leaf_series_last(biz_tag, key, period, last)) counts (seen)
WHERE seen IS NOT NULL;
COMMENT ON VIEW leaf_catalog.leaf_series_status IS 'holds the privileges for the public view of this name';

CREATE VIEW leaf_series_status WITH (security_invoker) AS TABLE leaf_catalog.leaf_series_status;
COMMENT ON VIEW leaf_series_status IS 'one row for each counter of a series: its key, its period''s first day, and its last serial';

CREATE FUNCTION leaf_catalog._leaf_may_draw(tag text) RETURNS boolean
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'may_draw_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_may_draw IS 'whether the tag exists and the caller may draw from it';

CREATE VIEW leaf_catalog._leaf_drawable_counters WITH (security_barrier) AS
SELECT * FROM leaf_catalog.leaf_series_status WHERE leaf_catalog._leaf_may_draw(biz_tag);
COMMENT ON VIEW leaf_catalog._leaf_drawable_counters IS 'the counters whose next number the caller could see by drawing it';
