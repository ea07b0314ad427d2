UPDATE IGNORE {table} SET {column} = '' WHERE {event_id} = {id}
