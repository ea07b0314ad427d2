-- MySQL has no timeout for an idle transaction alone, so this one is reset when the transaction ends.
SET SESSION wait_timeout = {timeout_s};
START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY;
SELECT UTC_TIMESTAMP(6)
