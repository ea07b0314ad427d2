//! One connection to a database that is written to.

use sqlx::{AssertSqlSafe, ColumnIndex, Decode, Executor, MySqlConnection, PgConnection, Row, SqliteConnection};

pub enum Link {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

impl Link {
    /// The rows as text, in which NULL is empty. Nothing is prepared, so this works through any pooler.
    pub async fn run<const N: usize>(&mut self, sql: impl Into<String>) -> sqlx::Result<Vec<[String; N]>> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql.into()));
        Ok(match self {
            Self::Postgres(link) => link.fetch_all(sql).await?.iter().map(texts).collect(),
            Self::MySql(link) => link.fetch_all(sql).await?.iter().map(texts).collect(),
            Self::Sqlite(link) => link.fetch_all(sql).await?.iter().map(texts).collect(),
        })
    }

    /// Returns the number of affected rows.
    pub async fn modify_rows(&mut self, sql: String) -> sqlx::Result<u64> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        Ok(match self {
            Self::Postgres(link) => link.execute(sql).await?.rows_affected(),
            Self::MySql(link) => link.execute(sql).await?.rows_affected(),
            Self::Sqlite(link) => link.execute(sql).await?.rows_affected(),
        })
    }

    pub async fn execute(&mut self, sql: impl Into<String>) -> sqlx::Result<()> {
        self.run::<0>(sql).await.map(drop)
    }
}

fn texts<R: Row, const N: usize>(row: &R) -> [String; N]
where
    usize: ColumnIndex<R>,
    String: for<'r> Decode<'r, R::Database>,
{
    std::array::from_fn(|index| row.try_get_unchecked(index).unwrap_or_default())
}
