-- The start of each statement in this folder that begins with WHERE. Large bodies are read when they are sent.
SELECT CAST(json_array(
    id, webhook_id, producer, webhook, action, record_id, requested_at, stamp, rank, batch_id,
    status, retry_count, next_retry, next_call_at, hold, CAST(error_code IS NOT NULL AS INTEGER),
    CAST(held AS INTEGER), CAST(try_again AND NOT unless_outdated AS INTEGER),
    octet_length(body), CASE WHEN octet_length(body) <= 4096 THEN body END,
    coalesce((SELECT headers FROM inbound_headers shared WHERE shared.headers_id = call.headers_id), headers)
) AS TEXT) AS queued
FROM (
    SELECT call.*, EXISTS (
        SELECT 1 FROM webhook_call earlier
        WHERE earlier.status = 'Fail-Retry' AND earlier.endpoint = call.endpoint
          AND earlier.record_id = call.record_id AND (earlier.producer = call.producer OR call.immediate)
          AND earlier.id < call.id AND coalesce(earlier.batch_id <> call.batch_id, TRUE)
    ) AS held
    FROM webhook_call call
) AS call
