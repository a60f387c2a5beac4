CREATE TABLE sayso_installation (
    format bigint NOT NULL,
    -- Tells a replica with the wrong key from tampering.
    key_check bytea NOT NULL
);

CREATE TABLE sayso_tenants (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE
);

-- Most writes replace a row, and free space in its page spares the index.
CREATE TABLE sayso_state (
    tenant integer NOT NULL,
    scope text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    expires bigint,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, scope, key)
) WITH (fillfactor = 80);

CREATE SEQUENCE sayso_sequence;

-- Texts are UTF-8 in bytea: a text column holds no NUL, and depends on the database's encoding.
CREATE TABLE sayso_log (
    sequence bigint NOT NULL,
    time bigint NOT NULL,
    conversation bytea NOT NULL,
    door bytea NOT NULL,
    kind bytea NOT NULL,
    tool bytea NOT NULL,
    decision bytea NOT NULL,
    lane bigint NOT NULL,
    previous bigint NOT NULL,
    previous_seal bytea NOT NULL,
    witness bytea NOT NULL,
    seal bytea NOT NULL,
    content bytea,
    tenant integer NOT NULL,
    PRIMARY KEY (tenant, sequence)
);

CREATE INDEX sayso_log_by_conversation ON sayso_log (tenant, conversation, sequence);
CREATE INDEX sayso_log_by_lane ON sayso_log (tenant, lane, sequence);

-- The planner's statistics would keep samples of content that is erased later.
ALTER TABLE sayso_log ALTER content SET STATISTICS 0;
ALTER TABLE sayso_state ALTER value SET STATISTICS 0;
