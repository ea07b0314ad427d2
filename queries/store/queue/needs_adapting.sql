-- Whether any waiting call has a batch while $2 is false, and whether the holds are from another order than $3.
SELECT NOT $2 AND EXISTS (
           SELECT 1 FROM webhook_call
           WHERE batch_id IS NOT NULL AND status IN ('Pending', 'Fail-Retry') AND endpoint || '' = $1
       ),
       coalesce((SELECT hold_order FROM endpoint WHERE name = $1), 'time') <> $3
