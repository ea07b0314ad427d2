INSERT INTO {history} (table_name, last_event_id, last_position, last_call_id, ordinal, calls)
VALUES ({name}, {event_id}, {position}, {call_id}, {ordinal}, {calls})
