SELECT {index} FROM {table} WHERE {has_key} {locking}
