INSERT{on_conflict} INTO {table} ({columns}) {overriding} VALUES {rows}
