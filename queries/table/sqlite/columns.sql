-- An INSERT cannot say DEFAULT here, so it repeats the default. In a definition, a name stands for its own text.
-- In a STRICT table, ANY converts nothing, like a column without a type elsewhere.
SELECT name, type,
       CASE WHEN upper(type) = 'ANY' AND (SELECT strict FROM pragma_table_list({name})) THEN '' ELSE type END,
       CASE WHEN dflt_value GLOB '"*"' THEN quote(trim(dflt_value, '"'))
            WHEN upper(dflt_value) IN ('NULL', 'TRUE', 'FALSE', 'CURRENT_DATE', 'CURRENT_TIME', 'CURRENT_TIMESTAMP')
                THEN dflt_value
            WHEN dflt_value NOT GLOB '*[^A-Za-z_]*' THEN quote(dflt_value)
            ELSE '(' || dflt_value || ')' END,
       CASE WHEN hidden THEN 'expression'
            WHEN pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list({name}) WHERE origin = 'pk') THEN 'sequence' END
FROM pragma_table_xinfo({name})
