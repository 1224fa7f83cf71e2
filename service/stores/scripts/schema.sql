-- The SQLite store. `PRAGMA user_version` holds the store format.

CREATE TABLE IF NOT EXISTS head (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    number INTEGER NOT NULL,
    token TEXT NOT NULL,
    latest_event REAL,
    pins BLOB,
    encoder TEXT
);
INSERT OR IGNORE INTO head (one, number, token) VALUES (1, 0, '');

CREATE TABLE IF NOT EXISTS changes (
    number INTEGER PRIMARY KEY,
    token TEXT NOT NULL,
    previous TEXT NOT NULL,
    at REAL NOT NULL,
    payload BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS articles (
    id TEXT PRIMARY KEY,
    text_hash TEXT NOT NULL,
    stored_at REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS articles_by_age ON articles (stored_at);

CREATE TABLE IF NOT EXISTS encodings (
    encoder TEXT NOT NULL,
    text_hash TEXT NOT NULL,
    encoding BLOB NOT NULL,
    PRIMARY KEY (encoder, text_hash)
);

CREATE TABLE IF NOT EXISTS events (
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
CREATE INDEX IF NOT EXISTS events_by_reader ON events (user_id);
CREATE INDEX IF NOT EXISTS events_by_age ON events (received_at);
CREATE UNIQUE INDEX IF NOT EXISTS events_by_id ON events (event_id) WHERE event_id IS NOT NULL;

-- A history outlives the events that it came from.
CREATE TABLE IF NOT EXISTS readers (user_id TEXT PRIMARY KEY, seen_at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS readers_by_age ON readers (seen_at);

CREATE TABLE IF NOT EXISTS clicks (
    number INTEGER PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES readers ON DELETE CASCADE,
    article_id TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS clicks_by_reader ON clicks (user_id, at);

CREATE TABLE IF NOT EXISTS buckets (bucket INTEGER PRIMARY KEY, seen_at REAL NOT NULL);

CREATE TABLE IF NOT EXISTS counts (
    bucket INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    article_id TEXT NOT NULL,
    impressions INTEGER NOT NULL,
    clicks INTEGER NOT NULL,
    PRIMARY KEY (bucket, article_id)
) WITHOUT ROWID;
