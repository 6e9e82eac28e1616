CREATE TYPE leaf_decoded AS (serial bigint, issued_at timestamptz, node integer, dc text, args text[], canonical text);
COMMENT ON TYPE leaf_decoded IS 'what a value says; all null if its tag cannot have issued it';

CREATE FUNCTION leaf_decode_id(tag text, id bigint) RETURNS leaf_decoded
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION leaf_decode_id IS 'takes an ID apart';

CREATE FUNCTION leaf_decode_no(tag text, no text) RETURNS leaf_decoded
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION leaf_decode_no IS 'takes a number or code apart, forgiving case, spaces and hyphens';

CREATE FUNCTION leaf_first_id_at(tag text, at timestamptz) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION leaf_first_id_at IS 'the smallest Snowflake ID at a time, for range scans and partition bounds';
