//! Why a row did not become a record.

use std::fmt::{self, Display};

use serde::de;

#[derive(Debug)]
pub enum Fault {
    Row(Box<str>),
    /// The header does not fit the record's type, so no row can be read.
    Header(Box<str>),
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Row(message) | Self::Header(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        Self::Row(message.to_string().into())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Header(format!("the header has no column for the field `{field}`").into())
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Header(format!("the header has two columns for the field `{field}`").into())
    }

    fn unknown_field(column: &str, _: &'static [&'static str]) -> Self {
        Self::Header(format!("the record has no field for the header's column `{column}`").into())
    }
}
