-- Settings are local to the transaction, so they hold behind PgBouncer and leak to no one.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL statement_timeout = {timeout_ms};
SET LOCAL idle_in_transaction_session_timeout = {timeout_ms};
SET LOCAL lock_timeout = '5s';
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO, MDY';
SET LOCAL IntervalStyle = 'postgres';
SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = 'hex';
SET LOCAL max_parallel_workers_per_gather = 0;
-- PostgreSQL 11 added `jit`, and 12 `tcp_user_timeout`. No other timeout ends a backend that is blocked in a write.
SELECT NULL, set_config(name, value, true)
FROM (VALUES ('jit', 'off'), ('tcp_user_timeout', '{timeout_ms}')) AS setting (name, value)
WHERE current_setting(name, true) IS NOT NULL
  -- Other systems lack that socket option, and would log so for every transaction.
  AND (name = 'jit' OR version() ILIKE '%linux%');
-- An error then aborts only the subtransaction, so the timeouts stay in force.
SAVEPOINT scan;
SELECT now()
