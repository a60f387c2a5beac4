-- The copy of the project as it was last seen. Paths are relative to it.
CREATE TABLE folders (path BLOB NOT NULL UNIQUE, fingerprint BLOB, version INTEGER, names BLOB NOT NULL);
CREATE TABLE entries (
    folder BLOB NOT NULL,
    name BLOB NOT NULL,
    entry BLOB NOT NULL,
    stamp BLOB,
    -- What it counts towards the limit, which is 0 if it is not saved.
    weight INTEGER NOT NULL,
    PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE INDEX unsaved ON entries (weight) WHERE weight = 0;
CREATE TABLE contents (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);

CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    cause TEXT NOT NULL,
    label TEXT NOT NULL,
    -- Milliseconds since 1970.
    started INTEGER NOT NULL,
    -- Further changes are its own, though none of its commands is running.
    lingers INTEGER NOT NULL DEFAULT 0,
    undone_by INTEGER
);
CREATE TABLE running (id TEXT PRIMARY KEY, step INTEGER NOT NULL, label TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE changes (
    step INTEGER NOT NULL,
    path BLOB NOT NULL,
    before BLOB,
    after BLOB,
    -- Git's bookkeeping, which alone does not make a step worth showing.
    minor INTEGER NOT NULL,
    PRIMARY KEY (step, path)
) WITHOUT ROWID;

PRAGMA user_version = 1;
