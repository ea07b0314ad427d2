-- Those of the calls $1 that the cleanup has marked, or for which later_calls.sql may find a call.
SELECT was_outdated, id, coalesce(replay_of, id), webhook, action, has_values
FROM webhook_call call
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) AND (was_outdated OR EXISTS (
    SELECT 1 FROM webhook_call later
    WHERE later.record_id = call.record_id AND later.id > coalesce(call.replay_of, call.id) AND later.id <> call.id
      AND later.endpoint || '' = call.endpoint AND (later.status || '' = 'Success' OR $2)
))
ORDER BY id
