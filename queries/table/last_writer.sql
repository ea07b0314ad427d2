SELECT {index}, {event_id}, CASE WHEN {received_at} >= {requested_at} THEN 1 END FROM {table} WHERE {has_key}
