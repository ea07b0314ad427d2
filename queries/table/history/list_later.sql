SELECT ordinal, last_event_id, last_position, last_call_id, calls
FROM {history}
WHERE table_name = {name} AND last_event_id >= {event_id} AND last_position >= {position} AND last_call_id >= {call_id}
