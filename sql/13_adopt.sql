-- A column that had no sequence of the ordinary kind gets one. What leaf_release needs to undo that is
-- kept as the sequence's comment, which travels with any dump of the table.

CREATE FUNCTION leaf_catalog._leaf_set_default(relation regclass, column_name text, old text, new text) RETURNS void
    VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
AS $$
DECLARE
    child regclass;
BEGIN
    -- A child with a default or an identity of its own keeps that.
    FOR child IN SELECT member FROM leaf_catalog._leaf_family(relation, column_name) WHERE expression IS NOT DISTINCT FROM old AND identity = '' LOOP
        EXECUTE format('ALTER TABLE ONLY %s ALTER COLUMN %I %s', child, column_name, coalesce('SET DEFAULT ' || new, 'DROP DEFAULT'));
    END LOOP;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_set_default IS 'replaces one default with another, in a table and its children';

-- The text of a default that is one call, perhaps with a cast, and the call's function and constant.
CREATE FUNCTION leaf_catalog._leaf_parse_default(expression text, OUT call text, OUT function text, OUT argument text)
    STABLE STRICT LANGUAGE sql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on SET quote_all_identifiers = off
AS $$
    SELECT part[1], part[3], replace(part[4], '''''', '''')
    FROM regexp_match(expression, $re$(?x) ^ \(?
        ( (.+\.)? (nextval|leaf_nextval|leaf_next_id) \( '( (?:[^']|'')* )'::(?:regclass|text) \) )
        (?: \)::[a-z\ ]+ (?:\([0-9,]+\))? )? $ $re$) part
    WHERE part[2] IS NOT DISTINCT FROM CASE WHEN part[3] <> 'nextval' THEN leaf_catalog._leaf_schema() || '.' END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_parse_default IS 'takes apart a default that only draws from a sequence or a tag';

-- An identity's sequence cannot be kept without the identity, nor an ordinary one be made an identity's.
-- So it is replaced by its twin: the same name, options, value, comment and privileges.
CREATE FUNCTION leaf_catalog._leaf_recast(sequence regclass, relation regclass, column_name text, identity text) RETURNS regclass
    VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name      text := sequence::text;
    old       record;
    counter   record;
    statement text;
BEGIN
    -- One that ends with its type gets no maximum of its own, since the column may have been widened meanwhile.
    SELECT format('INCREMENT %s MINVALUE %s %s START %s CACHE %s %sCYCLE', seqincrement, seqmin,
                  CASE WHEN seqincrement < 0 OR seqmax < leaf_catalog._leaf_type_max(seqtypid::regtype, -1) THEN concat('MAXVALUE ', seqmax) END,
                  seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END) AS options,
           seqtypid::regtype AS type, relowner, relacl, relpersistence, obj_description(sequence, 'pg_class') AS comment
    INTO old FROM pg_sequence JOIN pg_class ON oid = seqrelid WHERE seqrelid = sequence;
    -- This keeps nextval out until the transaction ends.
    EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', name, old.relowner::regrole);
    PERFORM leaf_catalog._leaf_let_go(sequence);
    EXECUTE format('SELECT last_value, is_called FROM %s', name) INTO counter;

    IF identity IS NULL THEN
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', relation, column_name);
        EXECUTE format('CREATE SEQUENCE %s AS %s %s', name, old.type, old.options);
        EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', name, old.relowner::regrole);
        EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', name, relation, column_name);
    ELSE
        EXECUTE format('DROP SEQUENCE %s', name);
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)', relation, column_name,
                       CASE identity WHEN 'always' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, name, old.options);
    END IF;
    sequence := name::regclass;
    IF old.relpersistence <> 't' THEN
        EXECUTE format('ALTER SEQUENCE %s SET %s', name, CASE old.relpersistence WHEN 'u' THEN 'UNLOGGED' ELSE 'LOGGED' END);
    END IF;
    PERFORM setval(sequence, counter.last_value, counter.is_called);
    EXECUTE format('COMMENT ON SEQUENCE %s IS %L', name, old.comment);

    -- ALTER DEFAULT PRIVILEGES may have given the twin other privileges.
    FOR statement IN
        SELECT format(template, privilege_type, name, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM (VALUES (1, 'REVOKE %s ON SEQUENCE %s FROM %s', (SELECT relacl FROM pg_class WHERE oid = sequence)),
                     (2, 'GRANT %s ON SEQUENCE %s TO %s %s', old.relacl)) steps (step, template, acl),
             aclexplode(acl) WITH ORDINALITY
        WHERE grantee <> old.relowner ORDER BY step, ordinality
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN sequence;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_recast IS 'turns an identity''s sequence into an owned one, or back into this kind of identity';

-- Gives the column a sequence that is not an identity's.
CREATE FUNCTION leaf_catalog._leaf_own_sequence(target pg_attribute, type_max numeric) RETURNS regclass
    VOLATILE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation regclass := target.attrelid;
    sequence regclass := pg_get_serial_sequence(relation::text, target.attname);
    owner    record;
    name     text;
    was      text := CASE target.attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' ELSE 'no default' END;
    granted  text[];
BEGIN
    IF target.attidentity = 'a' THEN
        RAISE NOTICE 'column "%" of % is no longer GENERATED ALWAYS, and takes values that a client supplies', target.attname, relation;
    END IF;
    IF target.attidentity <> '' THEN
        sequence := leaf_catalog._leaf_recast(sequence, relation, target.attname::text, NULL::text);
    ELSIF sequence IS NOT NULL THEN
        was := 'owned';
    ELSE
        SELECT relnamespace::regnamespace AS schema, relname, relowner::regrole AS role, relpersistence INTO owner
        FROM pg_class WHERE oid = relation;
        SELECT candidate INTO name
        FROM generate_series(0, 1000) try,
             format('%s.%I', owner.schema, concat(left(owner.relname, 28), '_', left(target.attname, 26), '_seq', nullif(try, 0))) candidate
        WHERE to_regclass(candidate) IS NULL LIMIT 1;
        EXECUTE format('CREATE %s SEQUENCE %s AS %s MAXVALUE %s', CASE WHEN owner.relpersistence = 'u' THEN 'UNLOGGED' END, name,
                       CASE type_max WHEN 32767 THEN 'smallint' WHEN 2147483647 THEN 'integer' ELSE 'bigint' END, type_max);
        EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', name, owner.role);
        EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', name, relation, target.attname);
        sequence := name::regclass;
    END IF;

    -- Those who may insert have needed no privilege on a sequence so far.
    granted := ARRAY(SELECT role FROM leaf_catalog._leaf_inserters(relation, target.attname::text) role
                     WHERE NOT has_sequence_privilege(role::name, sequence, 'USAGE, UPDATE'));
    FOREACH name IN ARRAY granted LOOP
        EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %I', sequence, name);
    END LOOP;
    -- A schema tool may have dropped the default since an earlier adoption, whose note still holds.
    IF starts_with(obj_description(sequence, 'pg_class'), 'for leaf_release: ') IS NOT TRUE THEN
        EXECUTE format('COMMENT ON SEQUENCE %s IS %L', sequence, 'for leaf_release: ' ||
                       jsonb_build_object('was', was, 'granted', granted, 'comment', obj_description(sequence, 'pg_class'))::text);
    END IF;
    RETURN sequence;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_own_sequence IS 'gives an identity or plain column an owned sequence, which its inserters may use';

CREATE FUNCTION leaf_catalog._leaf_link(
    tag text,
    OUT sequence oid, OUT is_linked boolean, OUT is_plain boolean, OUT start bigint, OUT increment bigint, OUT max_value bigint
)
    RETURNS SETOF record VOLATILE STRICT ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'link_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_link IS 'a row if the tag exists: the sequence that it follows, and whether it ever had one';

CREATE FUNCTION leaf_catalog._leaf_adopt(relation regclass, column_name text, tag text) RETURNS void
    VOLATILE LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET row_security = off SET standard_conforming_strings = on SET quote_all_identifiers = off
AS $$
DECLARE
    schema   regnamespace := leaf_catalog._leaf_schema();
    target   pg_attribute;
    base     record;
    old      text;
    drawn    record;
    link     record;
    sequence regclass;
    type_max numeric;
    past     numeric;
    call     text;
BEGIN
    PERFORM leaf_catalog._leaf_lock_table(relation, 'everyone'::text);
    target := leaf_catalog._leaf_column(relation, column_name);
    SELECT * INTO base FROM leaf_catalog._leaf_base_type(target.atttypid::regtype, target.atttypmod);
    IF base.type <> ALL ('{smallint,integer,bigint,numeric}'::regtype[]) OR target.attgenerated <> '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column "%s" of %s is not a plain smallint, integer, bigint or numeric', column_name, relation);
    END IF;
    type_max := least(leaf_catalog._leaf_type_max(base.type, base.typmod), 9223372036854775807)::bigint;

    SELECT expression INTO old FROM leaf_catalog._leaf_family(relation, column_name) WHERE member = relation;
    SELECT * INTO drawn FROM leaf_catalog._leaf_parse_default(old);
    IF old IS NOT NULL AND (drawn.call IS NULL OR drawn.function = 'leaf_next_id' AND drawn.argument <> tag) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column "%s" of %s has a default that is not a sequence', column_name, relation),
            DETAIL = format('Its default is %s.', old),
            HINT = format('To replace it, first run ALTER TABLE %s ALTER COLUMN %I DROP DEFAULT;', relation, column_name);
    END IF;

    IF drawn.function = 'leaf_next_id' THEN
        -- The column draws from a tag already, which keeps its count.
        SELECT * INTO link FROM leaf_catalog._leaf_link(drawn.argument);
        sequence := link.sequence;
        IF NOT link.is_plain THEN
            RAISE wrong_object_type USING MESSAGE = format('tag "%s" is not one that can follow a sequence', drawn.argument);
        ELSIF sequence IS NULL THEN
            sequence := leaf_catalog._leaf_regain_sequence(target, type_max, drawn.argument);
        END IF;
    ELSIF drawn.function IS NOT NULL THEN
        sequence := drawn.argument::regclass;
    ELSE
        sequence := leaf_catalog._leaf_own_sequence(target, type_max);
    END IF;

    IF tag IS NOT NULL AND drawn.function IS DISTINCT FROM 'leaf_next_id' THEN
        SELECT * INTO link FROM leaf_catalog._leaf_link(tag);
        -- A tag whose table has been dropped begins anew, as its sequence does.
        IF link.is_linked AND link.sequence IS NULL THEN
            EXECUTE format('SELECT %s.leaf_drop_tag($1, false)', schema) USING tag;
        ELSIF link.sequence <> sequence THEN
            RAISE duplicate_object USING
                MESSAGE = format('tag "%s" already follows sequence %s', tag, link.sequence::regclass),
                HINT = format('Choose another tag, or none: SELECT %s.leaf_adopt(%L, %L);', schema, relation, column_name);
        END IF;
        IF link.sequence IS NULL THEN
            EXECUTE format('SELECT %s.leaf_create_tag($1, max_value => $2, description => $3)', schema)
                USING tag, type_max::bigint, format('adopted from %s.%I', relation, column_name);
        END IF;
    END IF;

    EXECUTE format('SELECT floor(max(%I)::numeric) FROM %s', column_name, relation) INTO past;
    IF past >= type_max THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('column "%s" of %s has no values left above those that it holds', column_name, relation),
            HINT = CASE WHEN type_max < 9223372036854775807 THEN format('First run ALTER TABLE %s ALTER COLUMN %I TYPE bigint;', relation, column_name)
                        ELSE 'A sequence ends at 9223372036854775807.' END;
    END IF;
    IF NOT leaf_catalog._leaf_follow(sequence, greatest(past, -9223372036854775807)::bigint,
                                     coalesce(tag, CASE WHEN drawn.function = 'leaf_next_id' THEN drawn.argument END)) THEN
        IF tag IS NOT NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('tag "%s" cannot follow sequence %s, which is unlogged, temporary, cycling or descending', tag, sequence),
                HINT = format('To leave it to nextval, run SELECT %s.leaf_adopt(%L, %L);', schema, relation, column_name);
        ELSIF old IS NULL AND target.attidentity = '' AND past > 0 THEN
            PERFORM setval(sequence, past::bigint);
        END IF;
    END IF;

    call := CASE WHEN tag IS NULL THEN format('%s.leaf_nextval(%L::regclass)', schema, sequence)
                 ELSE format('%s.leaf_next_id(%L::text)', schema, tag) END;
    PERFORM leaf_catalog._leaf_set_default(relation, column_name, old, coalesce(replace(old, drawn.call, call), call));
    IF tag IS NOT NULL THEN
        PERFORM leaf_catalog._leaf_grant_to_inserters(tag, relation, column_name);
    END IF;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_adopt IS 'both forms of leaf_adopt';

-- For a column that draws from a tag with no sequence. 0.1.0 left a serial's sequence behind, with no owner.
CREATE FUNCTION leaf_catalog._leaf_regain_sequence(target pg_attribute, type_max numeric, tag text) RETURNS regclass
    VOLATILE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sequence regclass := (
        SELECT s.oid FROM pg_class r JOIN pg_class s ON (s.relnamespace, s.relowner, s.relkind) = (r.relnamespace, r.relowner, 'S')
        WHERE r.oid = target.attrelid AND s.relname = concat(r.relname, '_', target.attname, '_seq')::name
          AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refclassid) = (s.tableoid, s.oid, s.tableoid)));
    step     record;
BEGIN
    IF sequence IS NOT NULL THEN
        EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, target.attrelid::regclass, target.attname);
    END IF;
    sequence := leaf_catalog._leaf_own_sequence(target, type_max);
    -- It has a default of ours, and leaf_release is to leave it with one.
    EXECUTE format('COMMENT ON SEQUENCE %s IS %L', sequence, substr(obj_description(sequence, 'pg_class'), 19)::jsonb ->> 'comment');
    SELECT * INTO step FROM leaf_catalog._leaf_link(tag);
    EXECUTE format('ALTER SEQUENCE %s AS %s INCREMENT %s MAXVALUE %s', sequence,
                   CASE type_max WHEN 32767 THEN 'smallint' WHEN 2147483647 THEN 'integer' ELSE 'bigint' END, step.increment, least(type_max, step.max_value));
    -- A tag that interleaves with another server's keeps its place among them.
    EXECUTE format('SELECT setval($1, $2, false) FROM %s WHERE last_value < $2 OR NOT is_called OR (last_value - $2) %% $3 <> 0', sequence)
        USING sequence, step.start, step.increment;
    RETURN sequence;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_regain_sequence IS 'gives a column that draws from a tag a sequence with the tag''s values';

CREATE FUNCTION leaf_adopt(table_name regclass, column_name text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE sql
AS 'SELECT leaf_catalog._leaf_adopt(table_name, column_name, NULL::pg_catalog.text)';
COMMENT ON FUNCTION leaf_adopt(regclass, text) IS 'makes a serial, identity or integer column draw from its sequence with leaf_nextval';

CREATE OR REPLACE FUNCTION leaf_adopt(table_name regclass, column_name text, tag text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE sql
AS 'SELECT leaf_catalog._leaf_adopt(table_name, column_name, tag)';
COMMENT ON FUNCTION leaf_adopt(regclass, text, text) IS 'makes such a column draw from a tag, which follows its sequence';
