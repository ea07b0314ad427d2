-- A call that was cancelled in flight stays cancelled, unless it did arrive.
UPDATE webhook_call
SET status = $3, retry_count = $4, next_retry = $5, next_call_at = $6, hold = $7, error_code = $8, error_message = $9,
    batch_id = coalesce($10, batch_id), try_again = FALSE, unless_outdated = FALSE
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) AND (status || '' = $2 OR $3 = 'Success')
