-- A page of the calls that tell of later events of the record of call $1, newest first: those that were delivered, and
-- with $2 those that will be. A webhook that has kept its name identifies a producer that was renamed.
SELECT id, coalesce(replay_of, id), webhook, action, has_values
FROM webhook_call later
WHERE record_id = (SELECT record_id FROM webhook_call WHERE id = $1) AND id > $3 AND id < $4
  AND coalesce(replay_of, id) > $3
  AND (status || '' = 'Success' OR ($2 AND (status || '' <> 'Fail-Final' OR try_again)))
  AND EXISTS (
      SELECT 1 FROM webhook_call call
      WHERE call.id = $1 AND call.endpoint = later.endpoint
        AND (call.producer = later.producer OR call.webhook = later.webhook)
  )
ORDER BY id DESC
LIMIT 100
