-- Small pages: a commit writes every page it touches whole, and most touch five for a few hundred bytes.
PRAGMA page_size = 2048;

BEGIN;

CREATE TABLE state (
    scope TEXT NOT NULL,
    key BLOB NOT NULL,
    expires INTEGER,
    value BLOB,
    PRIMARY KEY (scope, key)
) STRICT, WITHOUT ROWID;

-- The values that are null above. There, a search would read the whole of each large value that it passes.
CREATE TABLE large_values (
    scope TEXT NOT NULL,
    key BLOB NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (scope, key)
) STRICT;

CREATE TABLE log (
    sequence INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    door TEXT NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT NOT NULL,
    decision TEXT NOT NULL,
    lane INTEGER NOT NULL,
    previous INTEGER NOT NULL,
    previous_seal BLOB NOT NULL,
    witness BLOB NOT NULL,
    seal BLOB NOT NULL,
    content TEXT
) STRICT;

CREATE INDEX log_by_conversation ON log (conversation);

PRAGMA user_version = 1;

COMMIT;

PRAGMA journal_mode = WAL;
