//! Files: a watched directory or a followed log in, finished files out.
//!
//! ```
//! use streaming_core::files;
//!
//! let orders = files::source("in").csv();
//! let log = files::follow("logs/access.log").text();
//! let out = files::sink("out").json_lines();
//! ```

mod csv;
mod sink;
mod source;

use std::path::Path;

pub use self::csv::Csv;
pub use self::sink::*;
pub use self::source::{FileBatch, FileSource, follow, source};
pub use super::lines::Lines;
use crate::Error;

/// For `map_err`: says what could not be done to which file.
fn cannot<E: Into<crate::BoxError>>(verb: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::other(cause).context(format_args!("cannot {verb} {}", path.display()))
}
