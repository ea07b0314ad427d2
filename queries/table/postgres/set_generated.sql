-- ALTER TABLE is refused while deferred triggers are pending.
SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE {table} ALTER COLUMN {column} SET GENERATED {when}
