//! Opening a SQLite database that may belong to another program and another user.

use super::sidecar;
use sqlx::{ConnectOptions, Row, SqliteConnection, sqlite::SqliteConnectOptions};
use std::{fmt::Display, os::unix::fs::MetadataExt, path::Path};

pub async fn connect(options: &SqliteConnectOptions) -> sqlx::Result<SqliteConnection> {
    sidecar::install_open_hook();
    options.connect().await.map_err(|error| explain_error(options.get_filename(), error))
}

/// Like [`connect`], but a permission that a write transaction would lack is reported at once.
pub async fn connect_for_writing(options: &SqliteConnectOptions) -> sqlx::Result<SqliteConnection> {
    let (mut connection, path) = (connect(options).await?, options.get_filename());
    let Some(metadata) = sidecar::get_foreign_metadata(path) else { return Ok(connection) };
    let journal_mode = sqlx::raw_sql("PRAGMA journal_mode").fetch_one(&mut connection).await;
    if journal_mode.map_err(|error| explain_error(path, error))?.try_get::<&str, _>(0)? != "wal" {
        sidecar::create_shared_file(&path.canonicalize()?, &metadata)
            .map_err(|error| advise_permissions(path, metadata.uid(), error.kind()))?;
    }
    let mut handle = connection.lock_handle().await?;
    // SAFETY: the handle is locked, and the name ends in NUL.
    if unsafe { libsqlite3_sys::sqlite3_db_readonly(handle.as_raw_handle().as_ptr(), c"main".as_ptr()) } == 1 {
        return Err(advise_permissions(path, metadata.uid(), "the database is read-only"));
    }
    drop(handle);
    Ok(connection)
}

/// Adds the required permissions to an error about access to another user's database.
pub fn explain_error(path: &Path, error: sqlx::Error) -> sqlx::Error {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    let is_access_error =
        |code: i32| matches!(code & 0xff, libsqlite3_sys::SQLITE_READONLY | libsqlite3_sys::SQLITE_CANTOPEN);
    match code.filter(|code| is_access_error(*code)).and_then(|_| sidecar::get_foreign_metadata(path)) {
        Some(metadata) => advise_permissions(path, metadata.uid(), super::cause(&error)),
        None => error,
    }
}

fn advise_permissions(path: &Path, owner: u32, cause: impl Display) -> sqlx::Error {
    let advice = format!(
        "{cause}: {} belongs to user {owner}, who must be able to write any -wal, -shm or -journal file that rowhook \
         creates beside it; run rowhook as that user, or give a group of rowhook's read and write permission on the \
         database (chmod g+rw) and its directory (chmod g+rwxs). A group needs a directory that is not sticky, a \
         file system with ACLs and, under systemd, ReadWritePaths= and PrivateUsers=no",
        path.display()
    );
    sqlx::Error::Configuration(advice.into())
}
