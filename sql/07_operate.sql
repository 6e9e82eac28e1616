CREATE FUNCTION leaf_advance(tag text, past bigint) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_advance_wrapper';
COMMENT ON FUNCTION leaf_advance IS 'makes every later value of a plain or Snowflake tag exceed past';

CREATE FUNCTION leaf_restart(tag text) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_restart_wrapper';
COMMENT ON FUNCTION leaf_restart IS 'starts a tag from its beginning, so that values repeat; for test suites';

CREATE FUNCTION leaf_skip_ahead() RETURNS void
    VOLATILE PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_skip_ahead_wrapper';
COMMENT ON FUNCTION leaf_skip_ahead IS 'treats every tag as a copy; run it first on a server started from a disk snapshot';

CREATE FUNCTION leaf_grant(tag text, role text, missing_ok boolean DEFAULT false) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_grant_wrapper';
COMMENT ON FUNCTION leaf_grant IS 'lets a role, or public, draw from and decode a tag, or * for all';

CREATE FUNCTION leaf_revoke(tag text, role text, missing_ok boolean DEFAULT false) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_revoke_wrapper';
COMMENT ON FUNCTION leaf_revoke IS 'undoes leaf_grant';
