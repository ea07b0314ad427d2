UPDATE webhook_call SET batch_id = NULL
WHERE batch_id IS NOT NULL AND status IN ('Pending', 'Fail-Retry') AND endpoint || '' = $1
