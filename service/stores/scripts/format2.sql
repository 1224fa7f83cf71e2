-- Under a new name, so that a process of format 1 can neither follow the log nor write to it.
ALTER TABLE changes RENAME TO log;
DELETE FROM log;

DROP INDEX events_by_reader;
CREATE INDEX events_by_reader ON events (user_id, article_id, type, request_id IS NOT NULL);
CREATE INDEX shown_by_reader ON events (user_id, at, number, article_id)
    WHERE type = 'impression' AND request_id IS NOT NULL;

ALTER TABLE counts ADD own_impressions INTEGER NOT NULL DEFAULT 0;
ALTER TABLE counts ADD own_attention INTEGER NOT NULL DEFAULT 0;
ALTER TABLE counts ADD own_clicks INTEGER NOT NULL DEFAULT 0;

CREATE TABLE pairs (
    bucket INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    before TEXT NOT NULL,
    article_id TEXT NOT NULL,
    readers INTEGER NOT NULL,
    PRIMARY KEY (bucket, before, article_id)
) WITHOUT ROWID;

CREATE TABLE deleted (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX deleted_by_age ON deleted (at);
