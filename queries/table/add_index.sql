CREATE {unique} INDEX rowhook_{random:016x} ON {table} ({columns})
