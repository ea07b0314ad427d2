UPDATE webhook_call
SET status = 'Fail-Final', error_code = 'cancelled', error_message = 'cancelled by an operator',
    next_call_at = NULL, hold = NULL, try_again = FALSE, unless_outdated = FALSE, batch_id = NULL
WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) AND status || '' IN ('Pending', 'Fail-Retry')
