SELECT max(last_event_id), max(last_position), max(last_call_id)
FROM {history}
WHERE table_name = {name} AND ordinal <> {start} AND ordinal <= {ordinal};
DELETE FROM {history} WHERE table_name = {name} AND ordinal <> {start} AND ordinal <= {ordinal}
