-- Strict mode refuses what would be cut. A backslash is then no escape, which literals rely on. An id of 0 and a date
-- such as February 31 are stored as they are. MariaDB adds a column to a system-versioned table only with KEEP.
SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',
    lock_wait_timeout = {timeout_s}, innodb_lock_wait_timeout = {timeout_s},
    wait_timeout = {timeout_s}, net_read_timeout = {timeout_s}, net_write_timeout = {timeout_s}
    /*M!100304 , system_versioning_alter_history = KEEP */;
BEGIN
