INSERT INTO inbound_headers (headers_id, headers)
SELECT CAST(value ->> 0 AS BIGINT), value ->> 1 FROM jsonb_each($1) WHERE TRUE
ON CONFLICT DO NOTHING
