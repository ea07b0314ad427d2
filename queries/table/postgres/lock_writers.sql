SELECT pg_advisory_xact_lock(hashtext('rowhook rows'), {quoted}::regclass::oid::int)
