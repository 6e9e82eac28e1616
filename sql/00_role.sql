\echo Use "CREATE EXTENSION leaf_id" to load this file. \quit

-- Objects whose names start with an underscore are internal, and may change in any release.
--
-- Others may be able to create objects in the extension's schema. So nothing here looks up a
-- function or an operator there by search_path, and each call of one of ours has exactly its
-- argument types, which no overload can match better.

CREATE TYPE leaf_role;

CREATE FUNCTION _leaf_role_in(cstring) RETURNS leaf_role
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_role_in_wrapper';
COMMENT ON FUNCTION _leaf_role_in IS 'text input of leaf_role';

CREATE FUNCTION _leaf_role_out(leaf_role) RETURNS cstring
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_role_out_wrapper';
COMMENT ON FUNCTION _leaf_role_out IS 'text output of leaf_role';

CREATE FUNCTION _leaf_role_recv(internal) RETURNS leaf_role
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_role_recv_wrapper';
COMMENT ON FUNCTION _leaf_role_recv IS 'binary input of leaf_role';

CREATE FUNCTION _leaf_role_send(leaf_role) RETURNS bytea
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_role_send_wrapper';
COMMENT ON FUNCTION _leaf_role_send IS 'binary output of leaf_role';

CREATE TYPE leaf_role (
    INPUT = _leaf_role_in, OUTPUT = _leaf_role_out, RECEIVE = _leaf_role_recv, SEND = _leaf_role_send, LIKE = text
);
COMMENT ON TYPE leaf_role IS 'a role: follows renames like regrole, but can be restored where the role is missing';

CREATE FUNCTION _leaf_role_oid(leaf_role) RETURNS oid
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'leaf_role_oid_wrapper';
COMMENT ON FUNCTION _leaf_role_oid IS 'the role''s OID: 0 for public, null if it is missing';
