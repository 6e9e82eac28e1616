CREATE FUNCTION leaf_catalog._leaf_dropped() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    -- A statement that drops the extension too takes this schema with it.
    IF NOT EXISTS (SELECT FROM pg_event_trigger_dropped_objects(), pg_extension
                   WHERE object_type IN ('sequence', 'table column') AND extname = 'leaf_id') THEN
        RETURN;
    END IF;
    PERFORM leaf_catalog._leaf_forget(objid) FROM pg_event_trigger_dropped_objects() WHERE object_type = 'sequence' AND NOT is_temporary;

    -- DROP COLUMN … CASCADE takes only those triggers of a binding that name the column.
    FOR statement IN
        SELECT DISTINCT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
        FROM pg_event_trigger_dropped_objects() JOIN pg_trigger t ON tgrelid = objid
        WHERE object_type = 'table column' AND original AND tgparentid = 0
          AND tgfoid IN ('leaf_catalog._leaf_number()'::regprocedure, 'leaf_catalog._leaf_number_at_commit()'::regprocedure)
          AND NOT EXISTS (SELECT FROM pg_trigger list WHERE (list.tgrelid, list.tgargs) = (t.tgrelid, t.tgargs) AND cardinality(list.tgattr) > 0)
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_dropped IS 'event trigger: a sequence''s tag goes when it does, and a binding with any of its columns';

CREATE EVENT TRIGGER leaf_dropped ON sql_drop EXECUTE FUNCTION leaf_catalog._leaf_dropped();
ALTER EVENT TRIGGER leaf_dropped ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER leaf_dropped IS 'removes what belongs to a sequence or a column that is dropped';
