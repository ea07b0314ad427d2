-- MariaDB's JSON is an alias for LONGTEXT with a check. The limit of a TEXT column is in the bytes of its own
-- character set. With NO_AUTO_VALUE_ON_ZERO, only NULL takes the next auto-increment value.
SELECT column_name, column_type,
       CASE WHEN data_type LIKE '%text' AND character_set_name NOT LIKE 'utf8%'
                THEN CONCAT('varchar(', character_maximum_length, ')')
            /*M! WHEN data_type = 'longtext' AND column_name IN (
                     SELECT constraint_name FROM information_schema.check_constraints
                     WHERE constraint_schema = {schema} AND table_name = {name} AND check_clause LIKE 'json_valid(%')
                 THEN 'json_text' */
            ELSE column_type END,
       CASE WHEN extra LIKE '%auto_increment%' THEN 'NULL' END,
       CASE WHEN generation_expression <> '' THEN 'expression' WHEN extra LIKE '%auto_increment%' THEN 'sequence' END
FROM information_schema.columns
WHERE table_schema = {schema} AND table_name = {name}
ORDER BY ordinal_position
