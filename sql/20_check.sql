CREATE FUNCTION leaf_catalog._leaf_clock_stepped_back() RETURNS boolean
    STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'clock_stepped_back_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_clock_stepped_back IS 'whether a caller saw the clock step back in the last 15 minutes';

CREATE FUNCTION leaf_catalog._leaf_worker_was_refused() RETURNS boolean
    STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'worker_was_refused_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_worker_was_refused IS 'whether the last attempt to start the worker found no room';

CREATE FUNCTION leaf_catalog._leaf_column_ahead(tag leaf_catalog.id_segment, relation oid, column_name text) RETURNS bigint
    STABLE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'column_ahead_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_column_ahead IS 'the greatest ID or serial in a column that the tag has yet to give';

CREATE FUNCTION leaf_catalog._leaf_series_ahead(relation oid, column_name text) RETURNS bigint
    STABLE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'series_ahead_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_series_ahead IS 'the same for a bound column';

-- The query can fail for reasons of the table's own, such as a row security policy.
CREATE FUNCTION leaf_catalog._leaf_try_column_ahead(tag leaf_catalog.id_segment, relation oid, column_name text) RETURNS bigint
    STABLE STRICT PARALLEL UNSAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE tag.kind WHEN 'series' THEN leaf_catalog._leaf_series_ahead(relation, column_name)
                         ELSE leaf_catalog._leaf_column_ahead(tag, relation, column_name) END;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION leaf_catalog._leaf_try_column_ahead IS 'one of those two, or null if the table cannot be read';

-- docs/operations.md lists the codes and their thresholds.
CREATE OR REPLACE FUNCTION leaf_catalog.leaf_check() RETURNS TABLE (severity text, code text, biz_tag text, problem text, hint text)
    STABLE PARALLEL UNSAFE SECURITY DEFINER LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
WITH defaults AS MATERIALIZED (
    SELECT d.*, format('%s.%I', d.relation, d.column_name) AS place FROM (
        SELECT * FROM leaf_catalog._leaf_defaults()
        UNION ALL
        SELECT relation, column_name, base.type, base.typmod, biz_tag, true, NULL, NULL
        FROM leaf_catalog._leaf_bindings() JOIN pg_attribute ON (attrelid, attname) = (relation, column_name),
             LATERAL leaf_catalog._leaf_base_type(atttypid::regtype, atttypmod) base
    ) d
),
sources AS (
    SELECT d.*, t AS tag FROM defaults d JOIN leaf_catalog.id_segment t USING (biz_tag)
    UNION ALL
    SELECT d.*, t FROM defaults d JOIN leaf_catalog.id_segment t ON leaf_catalog._leaf_sequence_oid(t.sequence) = d.sequence
),
columns AS MATERIALIZED (
    SELECT relation, column_name, type, typmod, is_whole, domain, sequence, place, tag,
           leaf_catalog._leaf_shown_name((tag).biz_tag, (tag).sequence) AS biz_tag, (tag).kind, (tag).key, (tag).max_id,
           (tag).upstream, (tag).owner, s.greatest_id, s.text_length, leaf_catalog._leaf_type_max(type, typmod) AS type_max
    FROM sources, LATERAL leaf_catalog._leaf_state(tag) s
),
tags AS MATERIALIZED (
    SELECT leaf_catalog._leaf_shown_name(t.biz_tag, t.sequence) AS biz_tag, t.sequence, t.kind, t.upstream, t.last_skip, t.recent_skips, s.*
    FROM leaf_catalog.id_segment t
    LEFT JOIN (SELECT (tag).biz_tag, min(type_max) FROM columns WHERE is_whole GROUP BY 1) narrowest USING (biz_tag),
    LATERAL leaf_catalog._leaf_state(t, least(narrowest.min, 9223372036854775807)::bigint) s
),
findings (is_critical, code, biz_tag, problem, hint) AS (
    SELECT true, 'missing_tag', d.biz_tag, format('the default or binding of %s names a tag that does not exist', d.place),
           'Make the tag, and start it above the values that the column holds. leaf_export() on the source lists its tags.'
    FROM defaults d WHERE d.biz_tag IS NOT NULL AND NOT EXISTS (SELECT FROM leaf_catalog.id_segment t WHERE t.biz_tag = d.biz_tag)

    -- Without an index, only a table of up to 10,000 pages is read. No index helps a series, so there it is 1,000.
    UNION ALL
    SELECT true, 'column_ahead', c.biz_tag, format('%s holds values that the tag has yet to give', c.place),
           CASE WHEN c.sequence IS NOT NULL THEN format('SELECT setval(%L, %s);', c.sequence, c.ahead)
                WHEN c.kind = 'series' THEN format('SELECT %s.leaf_catch_up(%L, %L);', leaf_catalog._leaf_schema(), c.relation, c.column_name)
                ELSE format('SELECT %s.leaf_advance(%L, %s);', leaf_catalog._leaf_schema(), c.biz_tag, c.ahead) END
    FROM (SELECT c.*, CASE WHEN c.is_whole AND c.upstream IS NULL AND r.relkind = 'r' AND c.key IS NULL
                AND (c.kind <> 'series' OR r.relpages <= 1000)
                AND c.type = ANY ('{smallint,integer,bigint,numeric,text,varchar,bpchar}'::regtype[])
                AND (r.relpersistence = 'p' OR r.relpersistence = 'u' AND NOT pg_is_in_recovery())
                AND (r.relpages <= 10000 OR EXISTS (
                    SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
                    WHERE i.indrelid = r.oid AND a.attname = c.column_name AND i.indisvalid AND i.indpred IS NULL))
          THEN leaf_catalog._leaf_try_column_ahead(c.tag, r.oid, c.column_name::text) END AS ahead
          FROM columns c JOIN pg_class r ON r.oid = c.relation OFFSET 0) c
    WHERE c.ahead IS NOT NULL

    UNION ALL
    SELECT c.kind <> 'plain' OR c.max_id >= 0.8 * c.type_max, 'column_too_narrow', c.biz_tag,
           format('%s is of type %s, which cannot hold all that the tag will give', c.place, format_type(c.type, c.typmod)),
           CASE WHEN c.domain IS NOT NULL THEN format('Replace domain %s with a wider one.', c.domain)
                ELSE format('ALTER TABLE %s ALTER COLUMN %I TYPE %s;', c.relation, c.column_name,
                            CASE WHEN c.text_length IS NULL THEN 'bigint' ELSE 'text' END) END
    FROM columns c
    WHERE c.is_whole AND (c.greatest_id > c.type_max AND c.kind <> 'series'
       OR c.type = ANY ('{varchar,bpchar}'::regtype[]) AND c.typmod >= 4 AND c.text_length > c.typmod - 4)

    UNION ALL
    SELECT false, 'cannot_draw', c.biz_tag,
           format('role %I may insert into %s but not draw from the tag', r.rolname, c.relation),
           format('SELECT %s.leaf_grant(%L, %L);', leaf_catalog._leaf_schema(), c.biz_tag, r.rolname)
    FROM columns c, pg_roles r
    WHERE c.sequence IS NULL AND r.rolname !~ '^pg_' AND has_any_column_privilege(r.oid, c.relation, 'INSERT')
      AND NOT pg_has_role(r.oid, 'pg_database_owner', 'USAGE')
      AND NOT EXISTS (
          SELECT FROM (SELECT c.owner UNION ALL
                       SELECT g.grantee FROM leaf_catalog.id_segment_grant g WHERE g.biz_tag IN (c.biz_tag, '*')) allowed (role),
                      LATERAL leaf_catalog._leaf_role_oid(allowed.role) role_oid
          WHERE role_oid = 0 OR pg_has_role(r.oid, role_oid, 'USAGE'))

    UNION ALL
    SELECT false, 'cannot_draw', d.sequence::text, format('role %I may insert into %s but not use its sequence', r.rolname, d.relation),
           format('GRANT USAGE ON SEQUENCE %s TO %I;', d.sequence, r.rolname)
    FROM defaults d, pg_roles r
    WHERE d.sequence IS NOT NULL AND r.rolname !~ '^pg_' AND has_any_column_privilege(r.oid, d.relation, 'INSERT')
      AND NOT has_sequence_privilege(r.oid, d.sequence, 'USAGE, UPDATE')

    UNION ALL
    SELECT false, 'not_followed', d.sequence::text, format('%s draws with plain nextval, because its sequence %s', d.place, why),
           'It works as any sequence does, without the speed or the promises of leaf_id.'
    FROM defaults d JOIN pg_sequence s ON s.seqrelid = d.sequence JOIN pg_class c ON c.oid = d.sequence, LATERAL (
        SELECT CASE WHEN c.relpersistence = 'u' THEN 'is unlogged' WHEN c.relpersistence = 't' THEN 'is temporary'
                    WHEN s.seqcycle THEN 'cycles' WHEN s.seqincrement < 0 THEN 'counts down'
                    WHEN s.seqmin < -9223372036854775807 THEN 'may reach the very least bigint' END) reasons (why)
    WHERE why IS NOT NULL

    UNION ALL
    SELECT used_fraction >= 0.95, 'near_end', biz_tag,
           format('%s%% of its range, period or timestamp field is used', floor(100 * used_fraction)),
           CASE WHEN sequence IS NOT NULL THEN format('Widen the column if need be, and run ALTER SEQUENCE %s AS bigint NO MAXVALUE;', sequence)
                WHEN kind = 'plain' THEN 'Widen the column if need be, and raise max_value in id_segment.'
                     ELSE 'Make a tag with a wider layout, and move the column''s default to it.' END
    FROM tags WHERE used_fraction >= 0.8

    UNION ALL
    SELECT used >= 0.95, 'near_end', biz_tag, format('the key "%s" has used %s%% of its serials', key, floor(100 * used)),
           CASE WHEN is_text THEN 'Write {seq:N+} in its template, with leaf_set_template.' ELSE 'Unbind the column, widen it, and bind it again.' END
    FROM (SELECT biz_tag FROM tags WHERE kind = 'series' OFFSET 0) series
    LEFT JOIN (SELECT biz_tag, min(type_max) FROM columns GROUP BY 1) narrowest USING (biz_tag),
    LATERAL leaf_catalog._leaf_series_shape(biz_tag),
    LATERAL (SELECT key, last / least(last_serial, narrowest.min) AS used FROM leaf_catalog.leaf_series_counter c
             WHERE c.biz_tag = series.biz_tag ORDER BY period DESC, last DESC LIMIT 1) fullest
    WHERE used >= 0.8

    UNION ALL
    SELECT current_remaining + standby_remaining < effective_step / 10.0, 'segments_low', biz_tag,
           format('%s values are left in memory, and the next segment is held up', current_remaining + standby_remaining),
           'Look for a lock on id_segment, a synchronous standby that is down, or last_failure in leaf_status.'
    FROM tags WHERE is_overdue AND current_remaining + standby_remaining < effective_step / 2.0 AND unready IS DISTINCT FROM 'sealed'

    UNION ALL
    SELECT stock_remaining < lease_size / 10.0, 'stock_low', biz_tag, format('%s values are left in stock', stock_remaining),
           format('Check that the coordinator %I can be reached; see last_failure in leaf_status.', upstream)
    FROM tags WHERE stock_remaining < lease_size / 4.0

    UNION ALL
    SELECT false, 'stalls', biz_tag, 'calls have had to wait for a segment in the last 15 minutes',
           'Raise step or max_step in id_segment, and look for long locks on its row.'
    FROM tags WHERE is_stalling AND unready IS DISTINCT FROM 'sealed'

    UNION ALL
    SELECT false, 'refill_failures', biz_tag,
           concat_ws(': ', 'a reservation or lease has failed in the last 15 minutes', last_failure), 'See the server''s log.'
    FROM tags WHERE is_failing

    UNION ALL
    SELECT false, 'refill_slow', biz_tag, format('the slowest of its recent refills took %s ms', refill_p99_ms),
           'Check the latency of commits, synchronous standbys, and locks on id_segment.'
    FROM tags WHERE refill_p99_ms > 50

    UNION ALL
    SELECT false, 'clock_behind', biz_tag, format('its values are %s ms ahead of the clock', clock_lead_ms),
           'Check the server''s clock. Nothing repeats, but the times in new values are early or late.'
    FROM tags WHERE clock_lead_ms > 80000

    UNION ALL
    SELECT false, 'clock_stepped_back', NULL, 'the clock has stepped back in the last 15 minutes',
           'Let the time service slew the clock rather than step it. Nothing repeats.'
    WHERE leaf_catalog._leaf_clock_stepped_back()

    UNION ALL
    SELECT true, unready, biz_tag, why.problem, why.hint
    FROM tags JOIN (VALUES
        ('sealed', 'it is sealed, so no one can draw from it',
         format('On the one server that goes on, run SELECT %s.leaf_unseal();', leaf_catalog._leaf_schema())),
        ('node_unset', 'leaf_id.node_id is unset, or too large for it',
         'LOAD ''leaf_id''; ALTER SYSTEM SET leaf_id.node_id = 1; SELECT pg_reload_conf();'),
        ('node_leased', 'leaf_id.node_id is a number that it has leased to a shard', 'Set a number that is not in id_segment.leased_nodes.'),
        ('datacenter_unset', 'leaf_id.datacenter does not have the width of its {dc:N}', 'Set leaf_id.datacenter with ALTER SYSTEM.'),
        ('clock_before_epoch', 'the clock is before its epoch', 'Set the server''s clock.')
    ) why (unready, problem, hint) USING (unready)

    UNION ALL
    SELECT true, 'no_free_worker', NULL, 'no background worker can be started for this database', 'Raise max_worker_processes.'
    FROM (SELECT count(*) FILTER (WHERE backend_type = 'leaf_id worker' AND datname = current_database()) AS own,
                 count(*) FILTER (WHERE backend_type = 'leaf_id worker') AS ours,
                 count(*) FILTER (WHERE backend_type !~ '^(client backend|autovacuum|background writer|checkpointer|wal|archiver|startup|io worker|slotsync)') AS running
          FROM pg_stat_activity) workers
    WHERE own = 0 AND NOT pg_is_in_recovery()
      AND (ours = 0 AND running >= current_setting('max_worker_processes')::integer OR leaf_catalog._leaf_worker_was_refused())

    UNION ALL
    SELECT true, 'guard_disabled', NULL, format('trigger %I on %s does not always fire', tgname, tgrelid::regclass),
           format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I;', tgrelid::regclass, tgname)
    FROM pg_trigger
    WHERE tgname <> 'repack_trigger' AND tgfoid IN ('leaf_catalog._leaf_guard()'::regprocedure, 'leaf_catalog._leaf_grants_changed()'::regprocedure)
      AND tgenabled <> 'A'

    UNION ALL
    SELECT true, 'binding_disabled', b.biz_tag, format('trigger %I on %s is disabled, so rows may go unnumbered or uncounted', tgname, b.relation),
           format('ALTER TABLE %s ENABLE TRIGGER %I;', b.relation, tgname)
    FROM leaf_catalog._leaf_bindings() b JOIN pg_trigger ON (tgrelid, tgargs) = (b.relation, b.arguments)
    WHERE tgenabled IN ('D', 'R') AND cardinality(tgattr) = 0

    UNION ALL
    SELECT false, 'unpublished', NULL, format('publication %I has a table that draws from leaf_id, but not its tags', p.pubname),
           format('ALTER PUBLICATION %I ADD TABLES IN SCHEMA leaf_catalog;', p.pubname)
    FROM pg_publication_tables p, CAST(format('%I.%I', schemaname, tablename) AS regclass) published
    GROUP BY p.pubname
    HAVING bool_or(EXISTS (SELECT FROM defaults d WHERE d.relation = published OR d.relation IN (SELECT pg_partition_ancestors(published))))
       AND NOT (bool_or(published = 'leaf_catalog.id_segment'::regclass)
                AND (bool_or(published = 'leaf_catalog.leaf_series_counter'::regclass) OR NOT EXISTS (SELECT FROM leaf_catalog._leaf_bindings())))

    UNION ALL
    SELECT false, CASE WHEN is_behind THEN 'standby_exposed' ELSE 'skip_too_small' END, biz_tag,
           concat('at its rate, a copy that missed an hour would skip too little',
                  CASE WHEN is_behind THEN ', and no commit waits for a standby' END),
           'Move to a wider tag, or fail over only to a synchronous standby and seal before any other move.'
    FROM tags,
         (SELECT (EXISTS (SELECT FROM pg_stat_replication) OR EXISTS (SELECT FROM pg_replication_slots))
                 AND (current_setting('synchronous_standby_names') = '' OR current_setting('synchronous_commit') IN ('local', 'off'))
         ) standbys (is_behind)
    WHERE is_exposed AND NOT pg_is_in_recovery()

    UNION ALL
    SELECT false, 'skipped', biz_tag, 'it has found itself a copy in the last 15 minutes, and skipped ahead',
           'Make sure that its source no longer draws. To skip nothing in a planned move, seal first.'
    FROM tags WHERE last_skip BETWEEN now() - interval '15 minutes' AND clock_timestamp()

    UNION ALL
    SELECT false, 'many_skips', biz_tag, format('it has skipped %s times, each within a day of the last', recent_skips),
           'Take a new backup: one from before those skips may not clear them. Seal before planned moves.'
    FROM tags WHERE recent_skips >= CASE WHEN is_cramped THEN 2 ELSE 6 END AND last_skip > now() - interval '1 day'
)
SELECT CASE WHEN is_critical THEN 'critical' ELSE 'warning' END, code, biz_tag, problem, hint
FROM findings ORDER BY 1, 2, 3, 4
$$;
COMMENT ON FUNCTION leaf_catalog.leaf_check IS 'holds the privileges for the public function of this name';

CREATE FUNCTION leaf_check() RETURNS TABLE (severity text, code text, biz_tag text, problem text, hint text)
    STABLE PARALLEL UNSAFE LANGUAGE sql
AS 'SELECT * FROM leaf_catalog.leaf_check()';
COMMENT ON FUNCTION leaf_check IS 'one row for each thing that needs attention; none when all is well';
