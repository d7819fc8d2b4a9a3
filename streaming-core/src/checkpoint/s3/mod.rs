//! Checkpoints in an S3-compatible store.

mod bucket;
mod client;

use std::fmt::{self, Debug, Display};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

pub(super) use self::bucket::Bucket;

/// A prefix in an S3 bucket, to keep a checkpoint in. The store must honour conditional writes.
///
/// ```no_run
/// use streaming_core::S3;
/// use streaming_core::prelude::*;
///
/// # let (key, secret) = ("", "");
/// let store = S3::new("s3://jobs/trending").endpoint("http://localhost:8333").credentials(key, secret);
/// let context = StreamingContext::new().checkpoint(store);
/// ```
#[derive(Clone)]
#[must_use]
pub struct S3 {
    url: String,
    builder: Box<AmazonS3Builder>,
}

impl S3 {
    /// The place `s3://bucket/prefix`, with no settings.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), builder: Box::default() }
    }

    /// The same, with the settings in `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`, `AWS_REGION`, `AWS_ENDPOINT_URL`
    /// and the other `AWS_` variables.
    pub fn from_env(url: impl Into<String>) -> Self {
        Self { url: url.into(), builder: Box::new(AmazonS3Builder::from_env()) }
    }

    /// The URL of a store other than Amazon's.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        self.with(Key::S3Endpoint, url)
    }

    /// The bucket's region; `us-east-1` by default.
    pub fn region(self, region: impl Into<String>) -> Self {
        self.with(Key::Region, region)
    }

    /// An access key's id and its secret.
    pub fn credentials(self, key_id: impl Into<String>, secret: impl Into<String>) -> Self {
        self.with(Key::AccessKeyId, key_id).with(Key::SecretAccessKey, secret)
    }

    /// The token that comes with temporary credentials.
    pub fn session_token(self, token: impl Into<String>) -> Self {
        self.with(Key::Token, token)
    }

    fn with(mut self, key: Key, value: impl Into<String>) -> Self {
        *self.builder = self.builder.with_config(key, value);
        self
    }

    /// The bucket and the prefix, unless the URL is of another form, or has credentials or settings in it.
    fn parts(&self) -> Option<(&str, &str)> {
        let rest = self.url.strip_prefix("s3://").filter(|rest| !rest.contains(['@', '?']))?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        (!bucket.is_empty() && bucket.chars().all(is_plain)).then_some((bucket, prefix))
    }
}

impl Display for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.parts().is_some() { self.url.trim_end_matches('/') } else { "S3" })
    }
}

/// Shows no settings, since some are secret.
impl Debug for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
