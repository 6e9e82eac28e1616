-- A binding is three triggers on the user's table, and nothing else, so it goes wherever the table does.
-- Each has the same arguments: the series, the mode, and the places of the key, the time and the template's
-- arguments in a list of columns, with 0 for none. That list begins with the number.
--
--   zz_leaf_number_…   offers a row its number, or checks one that it has. It fires after users' own triggers.
--   leaf_confirm_…     has a condition that takes the offer up. Only with at_commit does the trigger itself fire.
--   leaf_columns_…     never fires. Its UPDATE OF clause is the list, which so follows renames.

CREATE FUNCTION leaf_catalog._leaf_number() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'number_row_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_number IS 'trigger: offers a row the next number of its series';

CREATE FUNCTION leaf_catalog._leaf_confirm(tag text, number "any", key "any") RETURNS boolean
    VOLATILE PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'confirm_row_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_confirm IS 'counts the number that a row was offered; true if it awaits one at commit';

CREATE FUNCTION leaf_catalog._leaf_number_at_commit() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'number_at_commit_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_number_at_commit IS 'trigger: numbers a row as its transaction commits';

CREATE FUNCTION leaf_catalog._leaf_bindings()
    RETURNS TABLE (relation regclass, column_name name, biz_tag text, key_column name, arguments bytea, is_clone boolean)
    STABLE PARALLEL SAFE LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.tgrelid, number.attname, argument[1], key.attname, t.tgargs, t.tgparentid <> 0
    FROM pg_depend d JOIN pg_trigger t ON (d.classid, d.objid) = (t.tableoid, t.oid)
    CROSS JOIN LATERAL (
        SELECT array_agg(convert_from(decode(part[1], 'hex'), getdatabaseencoding()))
        FROM regexp_matches(encode(t.tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g') part
    ) split (argument)
    JOIN pg_attribute number ON (number.attrelid, number.attnum) = (t.tgrelid, t.tgattr[0])
    LEFT JOIN pg_attribute key ON (key.attrelid, key.attnum) = (t.tgrelid, t.tgattr[substring(argument[3] FROM '^[0-9]{1,4}$')::integer - 1])
    WHERE (d.refclassid, d.refobjid) = ('pg_proc'::regclass, 'leaf_catalog._leaf_number()'::regprocedure)
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_bindings IS 'the bound columns, those of partitions too';

CREATE FUNCTION leaf_catalog._leaf_binding(bound regclass, number text, OUT biz_tag text, OUT arguments bytea, OUT places text)
    STABLE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM leaf_catalog._leaf_column(bound, number);
    SELECT b.biz_tag, b.arguments,
           format('SELECT (place).* FROM (SELECT leaf_catalog._leaf_series_place(%L::text, %s, r.%I) FROM %s %s r OFFSET 0) r (place) '
                  'WHERE (place).serial IS NOT NULL',
                  b.biz_tag, coalesce('r.' || quote_ident(key_column), $empty$''::text$empty$), number, CASE WHEN relkind = 'r' THEN 'ONLY' END, bound)
    INTO biz_tag, arguments, places
    FROM leaf_catalog._leaf_bindings() b JOIN pg_class ON oid = relation WHERE relation = bound AND column_name::text = number;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('column "%s" of %s is not bound to a series', number, bound);
    END IF;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_binding IS 'a column''s series, and a query for the counter and serial of each of its numbers';

CREATE FUNCTION leaf_catalog._leaf_highest(bound regclass, number text) RETURNS SETOF leaf_catalog._leaf_place
    STABLE STRICT PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT key, period, max(serial) FROM (%s) places GROUP BY 1, 2 ORDER BY key COLLATE "C", 2',
                                (leaf_catalog._leaf_binding(bound, number)).places);
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_highest IS 'the highest serial that a bound column holds for each counter';

CREATE FUNCTION leaf_catalog._leaf_highest_ahead(bound oid, number text) RETURNS bigint
    STABLE STRICT PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    tag text := (leaf_catalog._leaf_binding(bound::regclass, number)).biz_tag;
BEGIN
    RETURN max(serial) FROM leaf_catalog._leaf_series_shape(tag), leaf_catalog._leaf_highest(bound::regclass, number) held
    LEFT JOIN leaf_catalog._leaf_drawable_counters c ON (biz_tag, c.key, coalesce(c.period, '-infinity')) = (tag, held.key, held.period)
    WHERE serial >= start AND (last IS NULL OR serial > last);
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_highest_ahead IS 'the highest of those that its counter has yet to give';

CREATE FUNCTION leaf_catch_up(table_name regclass, column_name text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(leaf_catalog._leaf_series_cover(biz_tag, key, period, serial))
    FROM leaf_catalog._leaf_binding(table_name, column_name), leaf_catalog._leaf_highest(table_name, column_name)
$$;
COMMENT ON FUNCTION leaf_catch_up IS 'moves each counter of a series past what a bound column holds';

CREATE FUNCTION leaf_catalog._leaf_require_type(target pg_attribute, role text, types regtype[]) RETURNS void
    STABLE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (leaf_catalog._leaf_base_type(target.atttypid::regtype, target.atttypmod)).type <> ALL (types) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" is of type %s, and cannot hold the series%s %s', target.attname, target.atttypid::regtype, chr(39), role),
            HINT = format('Use a column of one of these types: %s.', array_to_string(types, ', '));
    END IF;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_require_type IS 'raises an error unless a column is of one of these types';

CREATE FUNCTION leaf_bind(
    table_name regclass, column_name text, tag text, key text DEFAULT NULL, at text DEFAULT NULL, args text[] DEFAULT NULL,
    at_commit boolean DEFAULT false
) RETURNS void
    VOLATILE PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    target    pg_attribute;
    source    pg_attribute;
    name      text;
    names     text[] := ARRAY[column_name];
    obstacle  text;
    arguments text;
    -- A date or a fraction would be printed as each connection's settings say.
    printable CONSTANT regtype[] := '{text,varchar,bpchar,bigint,integer,smallint,uuid}';
BEGIN
    IF num_nulls(table_name, column_name, tag) > 0 OR cardinality(args) > 64 OR array_ndims(args) > 1 OR array_position(args, NULL) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'leaf_bind needs a table, a column and a tag, and args must be a list of up to 64 columns';
    END IF;
    PERFORM leaf_catalog._leaf_lock_table(table_name, 'writers'::text);
    target := leaf_catalog._leaf_column(table_name, column_name);
    PERFORM leaf_catalog._leaf_require_type(target, 'numbers'::text,
        CASE WHEN is_text THEN '{text,varchar}' ELSE '{bigint,integer,smallint,numeric}' END::regtype[])
    FROM leaf_catalog._leaf_series_shape(tag);
    PERFORM leaf_catalog._leaf_require_type(leaf_catalog._leaf_column(table_name, key), 'keys'::text, printable),
            leaf_catalog._leaf_require_type(leaf_catalog._leaf_column(table_name, at), 'times'::text, '{timestamptz,date,timestamp}'::regtype[]);

    IF (SELECT shape.arguments <> coalesce(cardinality(args), 0) FROM leaf_catalog._leaf_series_shape(tag) shape) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('args must name one column for each {arg} in the template of tag "%s"', tag);
    END IF;

    PERFORM leaf_catalog._leaf_require_type(leaf_catalog._leaf_column(table_name, arg), 'arguments'::text, printable)
    FROM unnest(args) arg WHERE (SELECT typtype <> 'e' FROM pg_type WHERE oid = (leaf_catalog._leaf_column(table_name, arg)).atttypid);

    FOREACH name IN ARRAY array_remove(ARRAY[key, at] || args, NULL) LOOP
        source := leaf_catalog._leaf_column(table_name, name);
        IF source.attgenerated <> '' OR name = column_name THEN
            RAISE invalid_parameter_value USING MESSAGE = format('column "%s" has no value yet when a row is numbered', name);
        END IF;
        names := names || nullif(ARRAY[name], CASE WHEN name = ANY (names) THEN ARRAY[name] END);
    END LOOP;

    obstacle := CASE
        WHEN EXISTS (SELECT FROM leaf_catalog._leaf_family(table_name, column_name) WHERE expression IS NOT NULL OR identity <> '')
             OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = target.atttypid)
        THEN 'it has a default, which would count as a number from the client and must be dropped first'
        WHEN EXISTS (
            SELECT FROM leaf_catalog._leaf_family(table_name, column_name) JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, member, column_number)
            WHERE (refclassid, refobjid, deptype) = ('pg_class'::regclass, member, 'i')
        ) THEN 'it is in a partition key, and a row is routed before it is numbered'
        WHEN (SELECT format_type(type, typmod) LIKE 'numeric(%,-%)' FROM leaf_catalog._leaf_base_type(target.atttypid::regtype, target.atttypmod))
        THEN 'its negative scale would round different numbers to one'
        WHEN at_commit AND (EXISTS (SELECT FROM leaf_catalog._leaf_family(table_name, column_name) JOIN pg_attribute ON (attrelid, attnum) = (member, column_number) WHERE attnotnull)
                            OR (SELECT typnotnull FROM pg_type WHERE oid = target.atttypid))
        THEN 'it is NOT NULL or in the primary key, and with at_commit it is null until then'
    END;
    IF obstacle IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('column "%s" of %s cannot be bound: %s', column_name, table_name, obstacle);
    END IF;
    IF EXISTS (SELECT FROM leaf_catalog._leaf_bindings() b JOIN leaf_catalog._leaf_family(table_name, leaf_bind.column_name) ON member = relation
               WHERE b.column_name::text = leaf_bind.column_name OR biz_tag = tag) THEN
        RAISE duplicate_object USING
            MESSAGE = format('%s already has column "%s" bound, or a column bound to tag "%s"', table_name, column_name, tag),
            HINT = format('First run SELECT %s.leaf_unbind(%L, %L); for that column.', leaf_catalog._leaf_schema(), table_name, column_name);
    END IF;

    arguments := concat_ws(', ', quote_literal(tag), quote_literal(CASE WHEN at_commit THEN 'at commit' ELSE 'on insert' END),
                           coalesce(array_position(names, key), 0), coalesce(array_position(names, at), 0),
                           (SELECT string_agg(array_position(names, arg)::text, ', ') FROM unnest(args) arg));
    -- A column that is renamed leaves its old name in these, so the tag's hash keeps them apart.
    name := left(column_name, 9) || '_' || left(encode(sha256(convert_to(tag, 'UTF8')), 'hex'), 8);
    EXECUTE format('CREATE TRIGGER %I AFTER UPDATE OF %s ON %s FOR EACH ROW WHEN (false) EXECUTE FUNCTION leaf_catalog._leaf_number(%s)',
                   'leaf_columns_' || name, (SELECT string_agg(quote_ident(listed), ', ') FROM unnest(names) listed), table_name, arguments);
    EXECUTE format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION leaf_catalog._leaf_number(%s)',
                   'zz_leaf_number_' || name, table_name, arguments);
    EXECUTE format('CREATE %s TRIGGER %I AFTER INSERT OR UPDATE ON %s %s FOR EACH ROW WHEN (leaf_catalog._leaf_confirm(%L::text, NEW.%I, %s)) '
                   'EXECUTE FUNCTION leaf_catalog._leaf_number_at_commit(%s)',
                   CASE WHEN at_commit THEN 'CONSTRAINT' END, 'leaf_confirm_' || name, table_name,
                   CASE WHEN at_commit THEN 'DEFERRABLE INITIALLY DEFERRED' END,
                   tag, column_name, coalesce('NEW.' || quote_ident(key), 'NULL::boolean'), arguments);

    EXECUTE format('SELECT %s.leaf_catch_up($1, $2)', leaf_catalog._leaf_schema()) USING table_name, column_name;
    BEGIN
        PERFORM leaf_catalog._leaf_grant_to_inserters(tag, table_name, column_name);
    EXCEPTION WHEN insufficient_privilege THEN
        -- The series is someone else's. leaf_check() names any role that lacks the right.
    END;
END
$$;
COMMENT ON FUNCTION leaf_bind IS 'numbers a table''s rows from a series; key, at and args name columns';

CREATE FUNCTION leaf_unbind(table_name regclass, column_name text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    arguments bytea := (leaf_catalog._leaf_binding(table_name, column_name)).arguments;
    name      name;
    deferred  text;
BEGIN
    FOR name, deferred IN
        SELECT tgname, (SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint c WHERE c.oid = tgconstraint)
        FROM pg_trigger
        WHERE tgrelid = table_name AND tgargs = arguments
          AND tgfoid IN ('leaf_catalog._leaf_number()'::regprocedure, 'leaf_catalog._leaf_number_at_commit()'::regprocedure)
        ORDER BY tgdeferrable DESC
    LOOP
        -- A dropped trigger's pending events are lost, so rows that await a number get it first.
        IF deferred IS NOT NULL THEN
            EXECUTE format('SET CONSTRAINTS %s IMMEDIATE', deferred);
        END IF;
        EXECUTE format('DROP TRIGGER %I ON %s', name, table_name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION leaf_unbind IS 'undoes leaf_bind; the numbers and the counters stay';

CREATE FUNCTION leaf_gaps(table_name regclass, column_name text) RETURNS TABLE (key text, period date, first bigint, last bigint)
    STABLE STRICT PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    binding record := leaf_catalog._leaf_binding(table_name, column_name);
BEGIN
    -- A row ends a run of missing serials just below its own, and a counter ends one at its last.
    RETURN QUERY EXECUTE format($query$
        SELECT key, nullif(period, '-infinity'), before + 1, run_end FROM (
            SELECT key, period, run_end, lag(serial, 1, $2 - 1) OVER (PARTITION BY key, period ORDER BY serial, run_end) AS before
            FROM (SELECT key COLLATE "C", period, serial, serial - 1 FROM (%s) places WHERE serial >= $2
                  UNION ALL
                  SELECT key, coalesce(period, '-infinity'), last, last FROM leaf_catalog._leaf_drawable_counters WHERE biz_tag = $1
            ) serials (key, period, serial, run_end)
        ) neighbours
        WHERE run_end > before ORDER BY 1, 2, 3$query$, binding.places)
    USING binding.biz_tag, (SELECT start FROM leaf_catalog._leaf_series_shape(binding.biz_tag));
END
$$;
COMMENT ON FUNCTION leaf_gaps IS 'the serials that a series has given and a bound column lacks';
