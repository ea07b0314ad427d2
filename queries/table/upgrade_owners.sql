UPDATE {owners} SET kind = {kind} WHERE table_name = {name} AND kind IS NULL
