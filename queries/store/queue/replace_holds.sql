UPDATE webhook_call SET hold = $2 WHERE endpoint = $1 AND status = 'Fail-Retry'
