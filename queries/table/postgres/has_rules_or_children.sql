-- A unique index does not cover the child tables of plain inheritance, and ON CONFLICT fails under a rule.
SELECT 1 FROM pg_class WHERE oid = to_regclass({quoted}) AND relkind = 'r' AND (relhassubclass OR relhasrules)
