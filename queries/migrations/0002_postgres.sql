-- The changes of 0002_sqlite.sql, which explains them.

CREATE TABLE inbound_headers (
    headers_id BIGINT PRIMARY KEY,
    headers    TEXT NOT NULL
);

ALTER TABLE webhook_call ADD COLUMN headers_id BIGINT;

CREATE INDEX call_by_headers ON webhook_call (headers_id) WHERE headers_id IS NOT NULL;

ALTER TABLE webhook_call ADD COLUMN unless_outdated BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE endpoint ADD COLUMN hold_order TEXT;

CREATE TABLE oauth_grant (
    credential TEXT PRIMARY KEY,
    ciphertext TEXT NOT NULL
);
