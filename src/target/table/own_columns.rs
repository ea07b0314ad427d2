//! The columns that rowhook adds to every table, after the fields of a new one.

use super::{column::Column, dialect::Dialect, value::Value};
use crate::config::FieldType;

/// Goes before the name of an own column, where the table has another column of that name.
pub const ALTERNATIVE_PREFIX: &str = "_rowhook";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnColumn {
    EventId,
    Action,
    ReceivedAt,
    Headers,
    Raw,
}

impl OwnColumn {
    pub const ALL: [Self; 5] = [Self::EventId, Self::Action, Self::ReceivedAt, Self::Headers, Self::Raw];

    pub fn name(self) -> &'static str {
        match self {
            Self::EventId => "_event_id",
            Self::Action => "_action",
            Self::ReceivedAt => "_received_at",
            Self::Headers => "_headers",
            Self::Raw => "_raw",
        }
    }

    pub fn declare(self, dialect: Dialect) -> &'static str {
        match self {
            Self::EventId => dialect.pick("TEXT", "VARCHAR(64)", "TEXT"),
            Self::Action => dialect.pick("TEXT", "VARCHAR(16)", "TEXT"),
            Self::ReceivedAt => dialect.declare(FieldType::Timestamp, None),
            Self::Headers => dialect.declare(FieldType::Json, None),
            Self::Raw => dialect.declare(FieldType::Text, None),
        }
    }

    /// Whether `column`, which has this one's name, can serve as it.
    pub fn can_use(self, column: &Column, dialect: Dialect) -> bool {
        let sample = match self {
            Self::EventId => r#""0192f3a4-5b6c-7d8e-9f01-23456789abcd""#,
            Self::Action => r#""create""#,
            Self::ReceivedAt => r#""2027-01-05T08:00:00Z""#,
            Self::Headers | Self::Raw => "{}",
        };
        let fits = column.capacity.literal(&Value::new(sample), dialect).is_some();
        fits && column.field.is_none() && column.is_writable()
    }
}

/// Whether rowhook would give `name` to an own column, or to `_seq`.
pub fn is_own_name(name: &str) -> bool {
    let name = name.trim_start_matches(ALTERNATIVE_PREFIX);
    OwnColumn::ALL.map(OwnColumn::name).iter().chain(&["_seq"]).any(|own| own.eq_ignore_ascii_case(name))
}
