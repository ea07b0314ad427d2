-- One row per transaction of upserts. `ordinal` is the number of calls up to and including it, and the `last_`
-- columns are maxima over `calls`.
CREATE TABLE {history} (
    table_name    {name_type} NOT NULL,
    last_event_id {name_type} NOT NULL,
    last_position {name_type} NOT NULL,
    last_call_id  BIGINT NOT NULL,
    ordinal       BIGINT NOT NULL,
    calls         {text_type} NOT NULL,
    PRIMARY KEY (table_name, last_event_id, ordinal)
)
