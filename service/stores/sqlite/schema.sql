-- `service/stores/base.py` says what each table holds. No older format has `change_log`, so a
-- process of an older release cannot finish a write here.

CREATE TABLE head (number INTEGER NOT NULL, token TEXT NOT NULL, latest_event REAL, encoder TEXT);
INSERT INTO head (number, token) VALUES (0, '');

CREATE TABLE marks (name TEXT PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE change_log (
    number INTEGER PRIMARY KEY,
    token TEXT NOT NULL,
    previous TEXT NOT NULL,
    at REAL NOT NULL,
    payload BLOB NOT NULL
);

CREATE TABLE articles (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    text_hash TEXT NOT NULL,
    stored_at REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX articles_by_age ON articles (stored_at);
CREATE INDEX articles_by_text ON articles (text_hash);

CREATE TABLE encodings (
    encoder TEXT NOT NULL,
    text_hash TEXT NOT NULL,
    encoding BLOB NOT NULL,
    PRIMARY KEY (encoder, text_hash)
);

CREATE TABLE deleted (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX deleted_by_age ON deleted (at);

CREATE TABLE awaited (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX awaited_by_age ON awaited (at);

CREATE TABLE documents (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE readers (
    user_id TEXT PRIMARY KEY,
    version INTEGER NOT NULL DEFAULT 0,
    seen_at REAL NOT NULL,
    lasting BLOB NOT NULL,
    recent BLOB NOT NULL
);
CREATE INDEX readers_by_age ON readers (seen_at);

CREATE TABLE batches (
    number INTEGER PRIMARY KEY,
    user_id TEXT NOT NULL,
    received_at REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX batches_by_reader ON batches (user_id);
CREATE INDEX batches_by_age ON batches (received_at);

CREATE TABLE event_ids (id TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE buckets (
    family TEXT NOT NULL,
    bucket INTEGER NOT NULL,
    touched_at REAL NOT NULL,
    PRIMARY KEY (family, bucket)
) WITHOUT ROWID;

CREATE TABLE counters (
    family TEXT NOT NULL,
    bucket INTEGER NOT NULL,
    key TEXT NOT NULL,
    name TEXT NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (family, bucket, key, name)
) WITHOUT ROWID;
