-- `indclass` has no entry for an INCLUDE column.
SELECT relname, attname, indisunique::int, (NOT indimmediate)::int
FROM pg_index
JOIN pg_class ON pg_class.oid = indexrelid
LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:array_upper(indclass, 1)])
WHERE indrelid = to_regclass({quoted}) AND indisvalid AND indpred IS NULL AND indexprs IS NULL
