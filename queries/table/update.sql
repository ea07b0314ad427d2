UPDATE{on_conflict} {table} SET {assignments} WHERE {has_key}
