SELECT max(ordinal) FROM {history} WHERE table_name = {name}
