DELETE FROM inbound_headers
WHERE headers_id IN (SELECT CAST(value AS BIGINT) FROM json_each($1))
  AND NOT EXISTS (SELECT 1 FROM webhook_call call WHERE call.headers_id = inbound_headers.headers_id)
