-- ALTER DEFAULT PRIVILEGES may have opened the tables to application roles, keys and all, or closed
-- the functions. Start from a known state.
DO $$
DECLARE
    statement text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR statement IN
        WITH members AS (
            SELECT classid, objid FROM pg_depend
            WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
              AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'leaf_id')
        ),
        objects (name, owner, acl, for_everyone) AS (
            SELECT 'TABLE ' || c.oid::regclass::text, relowner, relacl, false
            FROM members JOIN pg_class c ON (classid, objid) = ('pg_class'::regclass, c.oid)
            UNION ALL
            SELECT 'FUNCTION ' || p.oid::regprocedure::text, proowner, proacl, proname <> 'leaf_check'
            FROM members JOIN pg_proc p ON (classid, objid) = ('pg_proc'::regclass, p.oid)
        )
        SELECT format('REVOKE ALL ON %s FROM %s', name, grantee::regrole)
        FROM objects, aclexplode(acl) WHERE grantee NOT IN (0, owner)
        UNION
        SELECT format(CASE WHEN for_everyone THEN 'GRANT EXECUTE ON %s TO PUBLIC' ELSE 'REVOKE ALL ON %s FROM PUBLIC' END, name)
        FROM objects
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON @extschema@.id_segment, @extschema@.id_segment_grant
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON @extschema@.leaf_status TO pg_database_owner WITH GRANT OPTION;
GRANT EXECUTE ON FUNCTION @extschema@.leaf_check() TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON @extschema@.leaf_status TO pg_monitor;
GRANT EXECUTE ON FUNCTION @extschema@.leaf_check() TO pg_monitor;
