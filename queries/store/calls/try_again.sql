-- A flagged call goes ahead of the queue. So one that would pass a Pending call about its record rejoins the queue.
UPDATE webhook_call AS call
SET try_again = TRUE, unless_outdated = NOT $2,
    status = CASE WHEN status = 'Fail-Final' AND EXISTS (
        SELECT 1 FROM webhook_call earlier
        WHERE earlier.record_id = call.record_id AND earlier.id < call.id AND earlier.id >= (SELECT id FROM first_waiting)
          AND earlier.producer = call.producer AND earlier.endpoint || '' = call.endpoint
          AND earlier.status || '' = 'Pending'
    ) THEN 'Pending' ELSE status END
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) AND status || '' IN ('Fail-Retry', 'Fail-Final')
