//! The tokio runtime that many clients' futures expect to find around them.

use crate::Result;
use crate::rdd::failure::catch;

/// Enters a runtime that is shared by all runs of the process, and lives as long.
///
/// The caller's own would not do: there may be none, and one with a single thread stands still while it waits for a run.
#[cfg(feature = "tokio")]
pub(super) fn enter() -> Result<tokio::runtime::EnterGuard<'static>> {
    use std::sync::LazyLock;
    use std::{future, io, thread};

    use tokio::runtime::{Builder, Handle};

    static SHARED: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new().name("stream-tokio".into()).spawn(move || runtime.block_on(future::pending::<()>()))?;
        Ok(handle)
    });
    SHARED.as_ref().map(Handle::enter).map_err(|error| crate::Error::new(error).context("cannot start a tokio runtime"))
}

#[cfg(not(feature = "tokio"))]
pub(super) fn enter() -> Result<impl Sized> {
    Ok(())
}

/// Runs `poll`, and names the cure if it panics for want of a runtime.
pub(super) fn explained<T>(poll: impl FnOnce() -> T) -> Result<T> {
    catch(poll).map_err(|error| match error.to_string().contains("context of a Tokio") {
        true if !cfg!(feature = "tokio") => {
            error.context("this future needs tokio: turn on the `tokio` feature of `streaming-core`")
        }
        _ => error,
    })
}
