SELECT id FROM webhook_call call
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) AND status || '' = 'Fail-Final' AND EXISTS (
    SELECT 1 FROM webhook_call replay
    WHERE replay.record_id = call.record_id AND replay.id > call.id AND replay.id >= (SELECT id FROM first_waiting)
      AND replay.replay_of < coalesce(call.replay_of, call.id) AND replay.has_values
      AND replay.producer = call.producer AND replay.endpoint || '' = call.endpoint
      AND replay.status || '' IN ('Pending', 'Fail-Retry')
)
ORDER BY id
