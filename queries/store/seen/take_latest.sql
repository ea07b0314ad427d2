-- The range holds the keys that start with `latest:`.
DELETE FROM seen WHERE producer = $1 AND key >= 'latest:' AND key < 'latest;' RETURNING key, until
