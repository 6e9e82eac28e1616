CREATE FUNCTION leaf_nextval(sequence regclass) RETURNS bigint
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'nextval_wrapper';
COMMENT ON FUNCTION leaf_nextval IS 'nextval on the engine of leaf_id; takes the sequence''s own privilege';

CREATE FUNCTION leaf_last_id(sequence regclass) RETURNS bigint
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'last_id_of_sequence_wrapper';
COMMENT ON FUNCTION leaf_last_id(regclass) IS 'the last value that this connection drew from a sequence through leaf_id';

CREATE FUNCTION leaf_catalog._leaf_follow(sequence regclass, past bigint, tag text) RETURNS boolean
    VOLATILE PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'follow_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_follow IS 'moves a sequence beyond past, and has the tag, or one of its own, follow it';

CREATE FUNCTION leaf_catalog._leaf_let_go(sequence regclass) RETURNS text
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'let_go_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_let_go IS 'hands back to a sequence what is unused, and names the tag that still follows it';

CREATE FUNCTION leaf_catalog._leaf_forget(sequence oid) RETURNS void
    VOLATILE STRICT PARALLEL UNSAFE LANGUAGE c AS 'MODULE_PATHNAME', 'forget_wrapper';
COMMENT ON FUNCTION leaf_catalog._leaf_forget IS 'removes the tag that was made for a sequence that is gone';
