INSERT INTO endpoint (name, hold_order) VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET hold_order = $2
