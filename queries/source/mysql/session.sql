-- A statement that outlives its timeout is ended on the server too. MariaDB skips comments for MySQL 5.7
-- and later, and MySQL skips those for MariaDB.
SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
-- These two modes would change keys. One of them makes '' NULL, so a harmless mode takes their place.
SET SESSION sql_mode = REPLACE(REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', 'NO_ENGINE_SUBSTITUTION'),
                               'EMPTY_STRING_IS_NULL', 'NO_ENGINE_SUBSTITUTION');
SET SESSION lock_wait_timeout = 5, sql_select_limit = 18446744073709551615, sql_auto_is_null = 0,
    net_read_timeout = {timeout_s}, net_write_timeout = {timeout_s}
    /*!50708 , max_execution_time = {timeout_ms} */
    /*M!100108 , max_statement_time = {timeout_ms} / 1000 */
