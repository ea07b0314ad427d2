-- Triggers for rowhook's user event {event}. Run this as the table's owner. It can be run again.
BEGIN;
SET LOCAL lock_timeout = '5s';

CREATE TABLE IF NOT EXISTS {home}.rowhook_outbox (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event       text NOT NULL,
    action      text NOT NULL,
    happened_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    old_row     text,
    new_row     text
);
GRANT SELECT, DELETE ON {home}.rowhook_outbox TO {login};

DROP FUNCTION IF EXISTS {home}."{stem}"() CASCADE;

-- It runs as its owner and with its own settings, so the ERP's logins need no rights and change no value.
CREATE FUNCTION {home}."{stem}"() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
SET DateStyle = 'ISO, MDY'
SET IntervalStyle = 'postgres'
SET extra_float_digits = 3
SET bytea_output = 'hex'
AS $rowhook$
DECLARE
    old_json text;
    new_json text;
BEGIN
    IF TG_OP <> 'INSERT' THEN
        old_json := json_object(ARRAY[{old}]);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        new_json := json_object(ARRAY[{new}]);
    END IF;
    IF {every_update} OR old_json IS DISTINCT FROM new_json THEN
        INSERT INTO {home}.rowhook_outbox (event, action, old_row, new_row)
        VALUES ({event}, lower(TG_OP), old_json, new_json);
        NOTIFY rowhook_outbox;
    END IF;
    RETURN NULL;
END
$rowhook$;
REVOKE ALL ON FUNCTION {home}."{stem}"() FROM PUBLIC;

-- Triggers fire by name. This one goes first, so a change is recorded before those that it sets off.
CREATE TRIGGER "0_{stem}" AFTER INSERT OR UPDATE OR DELETE ON {schema}.{table}
FOR EACH ROW EXECUTE PROCEDURE {home}."{stem}"();

COMMIT;
