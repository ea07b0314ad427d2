DELETE FROM webhook_call
WHERE id BETWEEN $1 AND $2 AND status = 'Success'
  AND NOT EXISTS (SELECT 1 FROM attempt WHERE call_id = webhook_call.id AND at >= $3)
RETURNING headers_id
