-- The library reads and writes these tables by column number: see src/catalog/.

CREATE TABLE id_segment (
    biz_tag       text COLLATE "C" PRIMARY KEY,
    max_id        bigint    NOT NULL DEFAULT 0,
    step          integer   NOT NULL DEFAULT 1000,
    version       bigint    NOT NULL DEFAULT 0,
    description   text,
    update_time   timestamptz,
    lifetime      bigint    NOT NULL DEFAULT 0 UNIQUE,
    owner         leaf_role NOT NULL DEFAULT current_user::text::leaf_role,
    max_step      integer   NOT NULL DEFAULT 4000000,
    failover_gap  bigint    NOT NULL DEFAULT 10000000,
    stamp         text,
    last_skip     timestamptz,

    kind          text      NOT NULL DEFAULT 'plain',
    start         bigint    NOT NULL DEFAULT 1,
    increment     bigint    NOT NULL DEFAULT 1,
    max_value     bigint,
    epoch         timestamptz,
    bits          integer,
    node_bits     integer,
    sequence_bits integer,
    template      text,
    time_zone     text,
    scramble      boolean   NOT NULL DEFAULT false,
    code_length   integer,
    check_char    boolean   NOT NULL DEFAULT false,
    key           bytea,

    upstream      text,
    stock         bigint,
    blocks        bigint[],
    node          integer,
    used_nodes    bigint[],
    leased_nodes  bigint[]
) USING heap WITH (fillfactor = 70);

COMMENT ON TABLE id_segment IS 'one row a tag: its layout, and how far its values are reserved';
COMMENT ON INDEX id_segment_pkey IS 'finds a tag for callers';
COMMENT ON INDEX id_segment_lifetime_key IS 'finds a tag for the worker';
COMMENT ON COLUMN id_segment.biz_tag IS 'the tag''s name: 1 to 128 characters, case-sensitive';
COMMENT ON COLUMN id_segment.max_id IS 'the last value reserved; for kinds other than plain, the last position of the counter';
COMMENT ON COLUMN id_segment.step IS 'the smallest segment';
COMMENT ON COLUMN id_segment.version IS 'rises with every change of max_id';
COMMENT ON COLUMN id_segment.description IS 'free text';
COMMENT ON COLUMN id_segment.update_time IS 'when max_id was last set';
COMMENT ON COLUMN id_segment.lifetime IS 'a random number that tells this tag from earlier ones of its name';
COMMENT ON COLUMN id_segment.owner IS 'the role that made the tag, and may draw from it and manage it';
COMMENT ON COLUMN id_segment.max_step IS 'the largest segment';
COMMENT ON COLUMN id_segment.failover_gap IS 'how many values a copy of this row skips';
COMMENT ON COLUMN id_segment.stamp IS 'the system, timeline, database, table and guard trigger of the last reservation; any other means a copy';
COMMENT ON COLUMN id_segment.last_skip IS 'when the tag last found itself a copy';
COMMENT ON COLUMN id_segment.kind IS 'plain, snowflake, opaque, format or code';
COMMENT ON COLUMN id_segment.start IS 'the first value or serial';
COMMENT ON COLUMN id_segment.increment IS 'plain: the distance between values';
COMMENT ON COLUMN id_segment.max_value IS 'plain: the end of the range';
COMMENT ON COLUMN id_segment.epoch IS 'snowflake: when its milliseconds count from';
COMMENT ON COLUMN id_segment.bits IS 'snowflake and opaque: the width of an ID';
COMMENT ON COLUMN id_segment.node_bits IS 'snowflake: the width of the node number';
COMMENT ON COLUMN id_segment.sequence_bits IS 'snowflake: the width of the sequence';
COMMENT ON COLUMN id_segment.template IS 'format: the template';
COMMENT ON COLUMN id_segment.time_zone IS 'format: the zone of its date';
COMMENT ON COLUMN id_segment.scramble IS 'format: whether the serial is permuted';
COMMENT ON COLUMN id_segment.code_length IS 'code: its length without the check character';
COMMENT ON COLUMN id_segment.check_char IS 'code: whether a check character follows';
COMMENT ON COLUMN id_segment.key IS 'the secret AES-128 key of a scrambled tag';
COMMENT ON COLUMN id_segment.upstream IS 'attached: the foreign server of the coordinator';
COMMENT ON COLUMN id_segment.stock IS 'attached: how many values to lease at a time';
COMMENT ON COLUMN id_segment.blocks IS 'attached: the leased positions, as pairs (after, through]';
COMMENT ON COLUMN id_segment.node IS 'attached: the leased node number';
COMMENT ON COLUMN id_segment.used_nodes IS 'node numbers that this server has drawn with, and so never leases';
COMMENT ON COLUMN id_segment.leased_nodes IS 'node numbers that shards have been given';

CREATE TABLE id_segment_grant (
    biz_tag  text COLLATE "C" NOT NULL,
    grantee  leaf_role NOT NULL,
    grant_id bigint    NOT NULL,
    PRIMARY KEY (grant_id)
) USING heap;
CREATE INDEX ON id_segment_grant (biz_tag);

COMMENT ON TABLE id_segment_grant IS 'who may draw from a tag besides its owner; see leaf_grant and leaf_revoke';
COMMENT ON INDEX id_segment_grant_pkey IS 'identifies a grant for replication';
COMMENT ON INDEX id_segment_grant_biz_tag_idx IS 'finds a tag''s grants';
COMMENT ON COLUMN id_segment_grant.biz_tag IS 'the tag, or * for all';
COMMENT ON COLUMN id_segment_grant.grantee IS 'the role, or public';
COMMENT ON COLUMN id_segment_grant.grant_id IS 'a random key, for replication';

SELECT pg_catalog.pg_extension_config_dump('id_segment', '');
SELECT pg_catalog.pg_extension_config_dump('id_segment_grant', '');
