-- Unlike GET_LOCK, row locks end with the transaction. A table's key column always has a row here.
SELECT 1 FROM {owners} WHERE table_name = {name} FOR UPDATE
