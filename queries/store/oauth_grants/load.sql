SELECT max(ciphertext) FROM oauth_grant WHERE credential = $1
