SELECT 1 FROM sqlite_schema
WHERE type = 'table' AND name = {name} COLLATE NOCASE AND sql LIKE '%on%conflict%replace%'
