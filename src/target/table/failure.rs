//! Why calls did not land, and whether a retry can change that.

use crate::model::{Code, Reply};
use humantime::format_duration;
use sqlx::{
    mysql::MySqlDatabaseError,
    postgres::{PgDatabaseError, PgErrorPosition},
};
use std::time::Duration;

pub enum Failure {
    Connect(sqlx::Error),
    Alter(Alteration, sqlx::Error),
    Late(Duration),
    Database(sqlx::Error),
    /// The fault of a call or of the config, which no retry mends.
    Refused(String),
}

/// A change to a table that rows can land without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alteration {
    /// A view may depend on the column, or the table be too large to rewrite in time.
    WidenColumn,
    /// A hidden column may have the field's name. The alternative is a name with a hash.
    AddNamedColumn,
    /// The table may have reached the database's limit of columns or of row size.
    AddColumn,
    /// A partitioned table cannot have a unique index on the event id. The alternative is a plain index.
    AddUniqueEventIndex,
    /// The table may have duplicate keys, or be partitioned by another column. The alternative is a plain index.
    AddUniqueKeyIndex,
    /// A foreign key may depend on the index of a previous `key`.
    DropIndex,
}

impl Failure {
    /// For an error of a statement that holds the values of rows.
    pub fn from_row_error(error: sqlx::Error) -> Self {
        if is_data_error(&error) { Self::Refused(describe_error(&error)) } else { Self::Database(error) }
    }

    /// The alteration that the database has refused, where it would do so again.
    pub fn get_refused_alteration(&self) -> Option<Alteration> {
        match self {
            Self::Alter(Alteration::WidenColumn, sqlx::Error::Database(_)) => Some(Alteration::WidenColumn),
            Self::Alter(alteration, error) if is_data_error(error) => Some(*alteration),
            _ => None,
        }
    }

    pub fn into_reply(self) -> Reply {
        let (code, text) = match self {
            Self::Refused(problem) => return Reply::new(Code::Unsendable, problem),
            Self::Connect(error) => ("connect", format!("cannot connect to the database: {}", describe_error(&error))),
            Self::Database(error) | Self::Alter(_, error) => ("database", describe_error(&error)),
            Self::Late(limit) => ("timeout", format!("the database did not answer within {}", format_duration(limit))),
        };
        Reply::new(Code::Unreachable(code), text)
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

/// Short, since a database may quote the value that it refuses.
fn describe_error(error: &sqlx::Error) -> String {
    crate::net::database::cause(error).chars().take(1_000).collect()
}

/// Whether the database refused a statement for what is in it. Types, constraints and triggers can raise any code,
/// so the errors that are listed are the others: those about the server, the login or the table as a whole.
fn is_data_error(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else { return false };
    let code = error.code().unwrap_or_default();
    let is_in_class = |classes: &[&str]| classes.iter().any(|class| code.starts_with(class));
    // Connection, transaction state, authorization, missing database, rollback, and cancellation on MySQL.
    let is_outage = is_in_class(&["08", "25", "28", "3D", "40", "70"]);
    if let Some(error) = error.try_downcast_ref::<PgDatabaseError>() {
        let is_in_function = error.r#where().is_some();
        match &*code {
            // A trigger may choose any code for its own RAISE. Those that request a retry get one.
            _ if error.routine() == Some("exec_stmt_raise") => !is_outage && !is_in_class(&["53", "55P03", "57"]),
            // In a trigger, these depend on the branch that the row takes.
            "42703" | "55000" if is_in_function => true,
            // A row-level security policy has refused the row. Otherwise a privilege is missing.
            "42501" => error.routine() == Some("ExecWithCheckOptions"),
            // A value of a type such as `regclass` names nothing. Otherwise a trigger does.
            "42P01" | "42883" | "3F000" => matches!(error.position(), Some(PgErrorPosition::Original(_))),
            // A missing column or index, and corruption.
            "42703" | "42P10" | "XX001" | "XX002" => false,
            // Resources, locks and object state, shutdown and timeouts, I/O, and foreign servers.
            _ => !is_outage && !is_in_class(&["53", "55", "57", "58", "HV"]),
        }
    } else if let Some(error) = error.try_downcast_ref::<MySqlDatabaseError>() {
        let is_listed = matches!(
            error.number(),
            // Files, storage engines, disk space and memory.
            1..=35 | 126 | 144 | 145 | 1004..=1021 | 1023..=1041 | 1114 | 1135 | 1194..=1197 | 1598 | 1637 | 1712 | 1877
            // Privileges, passwords and quotas.
            | 1044 | 1142 | 1143 | 1226 | 1227 | 1370 | 1449 | 1820
            // A missing database, column, table or routine.
            | 1049 | 1054 | 1146 | 1305 | 1356 | 1932
            // Locks, timeouts, killed sessions, and failed commits.
            | 1180 | 1181 | 1205 | 1206 | 1223 | 1412 | 1614 | 1689 | 1927 | 3024 | 3100 | 3101 | 3572 | 4031
            // A read-only server, or a binary log that cannot take the statement.
            | 1290 | 1661..=1667 | 1836 | 1874 | 3098 | 3989
        );
        !is_outage && !is_listed
    } else {
        match code.parse::<u32>().map(|code| code & 0xff) {
            // SQLite's generic error, which functions raise as well as missing tables and columns.
            Ok(1) => !["no such ", "has no column", "ON CONFLICT"].iter().any(|text| error.message().contains(text)),
            // Too big, a constraint, or a type mismatch.
            code => matches!(code, Ok(18..=20)),
        }
    }
}
