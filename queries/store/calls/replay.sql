-- The copy has the request timestamp $3, unless a waiting call about its record has a later one. It sorts after all
-- other calls with that timestamp.
INSERT INTO webhook_call (
    webhook_id, producer, webhook, endpoint, action, record_id, requested_at, stamp, rank,
    has_values, headers, headers_id, body, status, replay_of, written
)
SELECT $2, producer, webhook, endpoint, action, record_id,
       coalesce((
           SELECT max(requested_at) FROM webhook_call waiting
           WHERE waiting.record_id = call.record_id AND waiting.id >= (SELECT id FROM first_waiting)
             AND waiting.producer = call.producer AND waiting.endpoint || '' = call.endpoint
             AND waiting.status || '' IN ('Pending', 'Fail-Retry') AND waiting.requested_at > $3
       ), $3),
       9223372036854775807, 2147483647, has_values, headers, headers_id, body, 'Pending', coalesce(replay_of, id), $4
FROM webhook_call call
WHERE id = $1
RETURNING id
