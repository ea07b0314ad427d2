-- The headers of an inbound request as JSON, shared by its calls. Calls from format 1 have `webhook_call.headers`.
CREATE TABLE inbound_headers (
    headers_id INTEGER PRIMARY KEY,
    headers    TEXT NOT NULL
);

ALTER TABLE webhook_call ADD COLUMN headers_id BIGINT;

CREATE INDEX call_by_headers ON webhook_call (headers_id) WHERE headers_id IS NOT NULL;

-- Set with `try_again` by a command without `--force`: the call is not sent if it is outdated by then.
ALTER TABLE webhook_call ADD COLUMN unless_outdated BOOLEAN NOT NULL DEFAULT FALSE;

-- The `order` under which its calls got their holds. NULL is the default order.
ALTER TABLE endpoint ADD COLUMN hold_order TEXT;

-- The current tokens of an OAuth2 refresh token grant. Both columns derive from the token in the config:
-- `credential` is a keyed hash of it, and `ciphertext` is encrypted under it.
CREATE TABLE oauth_grant (
    credential TEXT PRIMARY KEY,
    ciphertext TEXT NOT NULL
);
