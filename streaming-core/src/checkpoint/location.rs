//! Where a job keeps its checkpoint.

use std::fmt::{self, Display};
use std::path::PathBuf;

#[cfg(feature = "s3")]
use super::S3;
use crate::{Error, Result};

/// Where a checkpoint is. It is made from a directory's path or, with the feature `s3`, from `"s3://bucket/prefix"` or
/// an `S3`.
#[derive(Clone, Debug)]
pub struct Location(pub(super) Kind);

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Disk(PathBuf),
    #[cfg(feature = "s3")]
    S3(S3),
}

impl<P: Into<PathBuf>> From<P> for Location {
    fn from(path: P) -> Self {
        let path = path.into();
        #[cfg(feature = "s3")]
        if let Some(url) = path.to_str().filter(|path| path.starts_with("s3://")) {
            return S3::from_env(url).into();
        }
        Self(Kind::Disk(path))
    }
}

#[cfg(feature = "s3")]
impl From<S3> for Location {
    fn from(s3: S3) -> Self {
        Self(Kind::S3(s3))
    }
}

impl Location {
    pub(crate) fn on_disk(&self) -> Option<PathBuf> {
        match &self.0 {
            Kind::Disk(path) => Some(path.clone()),
            #[cfg(feature = "s3")]
            Kind::S3(_) => None,
        }
    }

    /// Taken for a path, a URL would put the checkpoint on a disk that the user does not expect to last.
    pub(super) fn check(&self) -> Result<()> {
        let path = self.on_disk().unwrap_or_default();
        let scheme = path.to_str().and_then(|path| path.split_once("://")).map(|(scheme, _)| scheme);
        scheme.map_or(Ok(()), |scheme| {
            Err(Error::new(format_args!(
                "cannot keep a checkpoint at `{scheme}://`: give a directory's path or, with the feature `s3`, \
                 `s3://bucket/prefix`"
            )))
        })
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Disk(path) => path.display().fmt(f),
            #[cfg(feature = "s3")]
            Kind::S3(s3) => s3.fmt(f),
        }
    }
}
