SELECT id, coalesce(replay_of, id) AS original_id, producer, webhook, endpoint
FROM webhook_call
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1))
ORDER BY original_id
