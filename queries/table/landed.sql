SELECT {event_id} FROM {table} WHERE {event_id} IN ({ids})
