-- The SQLite store as first released. Each later format has a file of changes to it.

CREATE TABLE head (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    number INTEGER NOT NULL,
    token TEXT NOT NULL,
    latest_event REAL,
    pins BLOB,
    encoder TEXT
);
INSERT INTO head (one, number, token) VALUES (1, 0, '');

CREATE TABLE changes (
    number INTEGER PRIMARY KEY,
    token TEXT NOT NULL,
    previous TEXT NOT NULL,
    at REAL NOT NULL,
    payload BLOB NOT NULL
);

CREATE TABLE articles (
    id TEXT PRIMARY KEY,
    text_hash TEXT NOT NULL,
    stored_at REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX articles_by_age ON articles (stored_at);

CREATE TABLE encodings (
    encoder TEXT NOT NULL,
    text_hash TEXT NOT NULL,
    encoding BLOB NOT NULL,
    PRIMARY KEY (encoder, text_hash)
);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    received_at REAL NOT NULL,
    type TEXT NOT NULL,
    user_id TEXT NOT NULL,
    article_id TEXT NOT NULL,
    at REAL NOT NULL,
    position INTEGER,
    event_id TEXT,
    request_id TEXT
);
CREATE INDEX events_by_reader ON events (user_id);
CREATE INDEX events_by_age ON events (received_at);
CREATE UNIQUE INDEX events_by_id ON events (event_id) WHERE event_id IS NOT NULL;

-- A history outlives the events that it came from.
CREATE TABLE readers (user_id TEXT PRIMARY KEY, seen_at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX readers_by_age ON readers (seen_at);

CREATE TABLE clicks (
    number INTEGER PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES readers ON DELETE CASCADE,
    article_id TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX clicks_by_reader ON clicks (user_id, at);

CREATE TABLE buckets (bucket INTEGER PRIMARY KEY, seen_at REAL NOT NULL);

CREATE TABLE counts (
    bucket INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    article_id TEXT NOT NULL,
    impressions INTEGER NOT NULL,
    clicks INTEGER NOT NULL,
    PRIMARY KEY (bucket, article_id)
) WITHOUT ROWID;
