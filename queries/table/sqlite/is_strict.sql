SELECT 1 FROM pragma_table_list({name}) WHERE strict
