DELETE FROM {history} WHERE table_name = {name}
