//! The one error type.

use std::fmt::{self, Debug, Display};

use crate::Time;

/// Any error of a user's closure or of another library.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A result with this library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run could not start or go on: the cause and, where there is one, the stream and the batch.
pub struct Error(Box<Details>);

struct Details {
    stream: Option<String>,
    time: Option<Time>,
    message: String,
    cause: Option<BoxError>,
    kind: Kind,
}

/// The errors that the runtime does something about.
#[derive(PartialEq)]
enum Kind {
    BadRecord,
    LostPeer,
    Other,
}

impl Error {
    /// An error that says `message`.
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Details {
            stream: None,
            time: None,
            message: message.to_string(),
            cause: None,
            kind: Kind::Other,
        }))
    }

    /// Wraps another error, which [`source`](std::error::Error::source) gives back.
    pub fn other(cause: impl Into<BoxError>) -> Self {
        match cause.into().downcast::<Self>() {
            Ok(ours) => *ours,
            Err(cause) => {
                let mut error = Self::new(&cause);
                error.0.cause = Some(cause);
                error
            }
        }
    }

    /// Puts what was being done, or where, in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// The stream or output in which the error arose.
    pub fn stream(&self) -> Option<&str> {
        self.0.stream.as_deref()
    }

    /// The time of the batch in which the error arose.
    pub fn time(&self) -> Option<Time> {
        self.0.time
    }

    /// An error in the input, which every run of the same batch will meet.
    pub(crate) fn bad_record(message: impl Display) -> Self {
        let mut error = Self::new(message);
        error.0.kind = Kind::BadRecord;
        error
    }

    pub(crate) fn is_bad_record(&self) -> bool {
        self.0.kind == Kind::BadRecord
    }

    /// A process of the cluster is gone. With a checkpoint, the job goes on once it is back.
    pub(crate) fn lost_peer(message: impl Display) -> Self {
        let mut error = Self::new(message);
        error.0.kind = Kind::LostPeer;
        error
    }

    pub(crate) fn is_lost_peer(&self) -> bool {
        self.0.kind == Kind::LostPeer
    }

    /// Names the stream, unless one nearer to the cause is already named.
    pub(crate) fn in_stream(mut self, name: &str) -> Self {
        self.0.stream.get_or_insert_with(|| name.to_owned());
        self
    }

    pub(crate) fn at(mut self, time: Time) -> Self {
        self.0.time.get_or_insert(time);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.stream(), self.time()) {
            (Some(stream), Some(time)) => write!(f, "in `{stream}`, in the batch at {time}: ")?,
            (Some(stream), None) => write!(f, "in `{stream}`: ")?,
            (None, Some(time)) => write!(f, "in the batch at {time}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.message)
    }
}

/// The same as `Display`, since this is what `fn main() -> Result<..>` prints.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::other(cause)
    }
}

/// What a closure that is run for its effects may return: `()`, or a `Result` whose error ends the run.
#[diagnostic::on_unimplemented(
    message = "this closure returns `{Self}`, but is run only for its effects",
    label = "must return `()` or `Result<(), _>`",
    note = "end the closure's last expression with `;`"
)]
pub trait Outcome {
    /// The outcome as this library's result.
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: Into<BoxError>> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<()> {
        self.map_err(Error::other)
    }
}
