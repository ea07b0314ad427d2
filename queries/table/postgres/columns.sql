-- A domain stands for its base type. `attgenerated` is read through JSON, since PostgreSQL 11 and earlier lack it.
WITH RECURSIVE resolved (number, type, modifier) AS (
    SELECT attnum, atttypid, atttypmod
    FROM pg_attribute
    WHERE attrelid = to_regclass({quoted}) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT number, typbasetype, typtypmod FROM resolved JOIN pg_type ON pg_type.oid = type AND typtype = 'd'
)
SELECT attname, format_type(atttypid, atttypmod),
       CASE WHEN typcategory = 'A' OR typtype = 'c' THEN 'structure'
            WHEN typnamespace <> 'pg_catalog'::regnamespace THEN 'user-defined'
            WHEN typname = 'money' THEN 'money(' || scale(0::money::numeric) || ')'
            ELSE format_type(type, modifier) END,
       NULL,
       CASE WHEN to_jsonb(pg_attribute) ->> 'attgenerated' <> '' THEN 'expression'
            WHEN attidentity = 'a' THEN 'identity'
            WHEN attidentity = 'd' OR attnotnull AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%' THEN 'sequence' END
FROM resolved
JOIN pg_type ON pg_type.oid = type AND typtype <> 'd'
JOIN pg_attribute ON attrelid = to_regclass({quoted}) AND attnum = number
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
ORDER BY attnum
