-- A statement that follows a lock must see what the lock's previous holder committed.
-- Literals rely on the last three settings.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {timeout_ms};
SET LOCAL idle_in_transaction_session_timeout = {timeout_ms};
SET LOCAL array_nulls = on;
SET LOCAL xmloption = content;
SET LOCAL IntervalStyle = postgres
