UPDATE webhook_call SET try_again = FALSE
WHERE endpoint = $1 AND try_again AND status IN ('Fail-Retry', 'Fail-Final') AND octet_length(body) = 0
