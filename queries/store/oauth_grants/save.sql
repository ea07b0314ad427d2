INSERT INTO oauth_grant (credential, ciphertext) VALUES ($1, $2)
ON CONFLICT (credential) DO UPDATE SET ciphertext = $2
