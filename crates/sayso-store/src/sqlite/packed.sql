-- From format 1 to format 2.

-- Older records, in compressed blocks. No record in `log` lies between a block's first and last.
CREATE TABLE IF NOT EXISTS packed_log (
    last INTEGER PRIMARY KEY,
    first INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    -- Every value in the records' headings, between line breaks, so that a search opens few blocks.
    terms TEXT NOT NULL,
    records BLOB NOT NULL
) STRICT;

PRAGMA user_version = 2;
