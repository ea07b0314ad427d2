UPDATE webhook_call SET was_outdated = TRUE WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each($1))
