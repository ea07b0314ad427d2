INSERT INTO webhook_call (
    webhook_id, producer, webhook, endpoint, action, record_id, requested_at, stamp, rank,
    has_values, immediate, body, error_message, headers_id, unrendered, error_code, status, written
)
SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,
       CAST(value ->> 7 AS BIGINT), CAST(value ->> 8 AS BIGINT),
       CAST(value ->> 9 AS INTEGER) = 1, CAST(value ->> 10 AS INTEGER) = 1, value ->> 11, value ->> 12,
       CAST(value ->> 13 AS BIGINT) + $3, value ->> 14,
       CASE WHEN value ->> 12 IS NOT NULL THEN 'render' END,
       CASE WHEN value ->> 12 IS NOT NULL THEN 'Fail-Final' ELSE 'Pending' END,
       $2
FROM jsonb_each($1)
