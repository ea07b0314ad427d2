//! The encrypted tokens of OAuth2 refresh token grants.

use super::{Ownership, Store, Subject};
use crate::{
    config,
    net::{GrantLock, GrantStore},
};
use anyhow::{Result, ensure};
use futures_util::future::BoxFuture;
use std::{path::Path, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Each lock opens the store anew, since `test` and `doctor` have none open, and a dry run has only a copy.
struct Grants(config::Store);

struct Lock {
    store: Store,
    credential_id: String,
    ownership: Ownership,
}

/// Opens nothing yet.
pub fn create_grant_store(settings: &config::Store) -> Arc<dyn GrantStore> {
    Arc::new(Grants(settings.clone()))
}

impl GrantStore for Grants {
    fn lock<'a>(&'a self, credential_id: &'a str, deadline: Instant) -> BoxFuture<'a, Result<Box<dyn GrantLock>>> {
        Box::pin(async move {
            let (store, credential_id) = (Store::open(&self.0).await?, credential_id.to_owned());
            match wait_for_ownership(&store, &Subject::Credential(credential_id.clone()), deadline).await {
                Ok(ownership) => Ok(Box::new(Lock { store, credential_id, ownership }) as _),
                Err(error) => {
                    store.close().await;
                    Err(error)
                }
            }
        })
    }

    fn directory(&self) -> &Path {
        &self.0.folder
    }
}

impl GrantLock for Lock {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async { self.store.db.one(sql!("oauth_grants/load"), params![&*self.credential_id]).await?.take() })
    }

    fn save<'a>(&'a self, ciphertext: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut transaction = self.store.begin().await?;
            transaction.db.execute(sql!("oauth_grants/save"), params![&*self.credential_id, ciphertext]).await?;
            transaction.commit().await
        })
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            drop(self.ownership);
            self.store.close().await;
        })
    }
}

async fn wait_for_ownership(store: &Store, subject: &Subject, deadline: Instant) -> Result<Ownership> {
    loop {
        if let Some(ownership) = store.try_own(subject).await? {
            return Ok(ownership);
        }
        ensure!(
            Instant::now() < deadline,
            "another process has been refreshing the same token for longer than `timeout`"
        );
        sleep(LOCK_POLL_INTERVAL).await;
    }
}
