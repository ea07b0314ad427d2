SELECT id FROM webhook_call
WHERE id BETWEEN $1 AND $2 AND status || '' = 'Fail-Final' AND NOT was_outdated AND octet_length(body) > 0
