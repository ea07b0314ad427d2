UPDATE webhook_call SET try_again = FALSE, unless_outdated = FALSE WHERE id = $1
