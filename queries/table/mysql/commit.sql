-- Between transactions the connection holds no lock, and may stay idle.
COMMIT;
SET SESSION wait_timeout = DEFAULT
