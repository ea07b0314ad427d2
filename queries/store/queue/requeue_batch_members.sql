-- The oldest member keeps its schedule. The others wait behind it, as if they had never been in a batch.
UPDATE webhook_call SET status = 'Pending', next_call_at = NULL, hold = NULL, try_again = FALSE
WHERE endpoint = $1 AND status = 'Fail-Retry' AND batch_id IS NOT NULL AND id <> (
    SELECT id FROM webhook_call
    WHERE batch_id IS NOT NULL AND status IN ('Pending', 'Fail-Retry') AND endpoint || '' = $1
    ORDER BY requested_at, stamp, rank, id
    LIMIT 1
)
