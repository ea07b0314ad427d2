SELECT count(*) FROM {table} WHERE {filter} AND {condition}
