SELECT index_name, column_name, non_unique = 0, 0
FROM information_schema.statistics
WHERE table_schema = {schema} AND table_name = {name}
