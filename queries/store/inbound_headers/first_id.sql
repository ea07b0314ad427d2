-- The id for the headers $1: that of the newest row if it has them, as when a request is written in parts.
SELECT coalesce(
    (SELECT headers_id + CAST(headers <> $1 AS INTEGER) FROM inbound_headers ORDER BY headers_id DESC LIMIT 1), 1
)
