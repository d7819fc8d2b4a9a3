//! Requests to the store, which wait out its outages.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::iter::successors;
use std::ops::Range;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3ConfigKey as Key};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig, RetryError, UpdateVersion};
use tokio::runtime::{Builder, Runtime};

use super::S3;
use crate::{Backoff, Error, Stop};

/// A larger object is sent in parts of this size, of which it can have 10,000.
const PART_BYTES: usize = 8 << 20;
const REQUESTS_AT_ONCE: usize = 4;

/// Tells one content of an object from the others. It is a hash, so the same content has the same version.
pub(super) type Version = Option<String>;

pub(super) struct Client {
    url: String,
    prefix: Path,
    store: AmazonS3,
    runtime: Runtime,
    stop: Stop,
}

impl Client {
    pub fn new(s3: &S3, stop: &Stop) -> io::Result<Self> {
        let (bucket, prefix) = s3.parts().ok_or_else(|| io::Error::other("the URL must be `s3://bucket/prefix`"))?;
        let setting = |key| s3.builder.get_config_value(&key);
        let sources: [&[Key]; 5] = [
            &[Key::AccessKeyId],
            &[Key::WebIdentityTokenFile, Key::RoleArn],
            &[Key::ContainerCredentialsRelativeUri],
            &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
            &[Key::MetadataEndpoint],
        ];
        // Left to itself, the library would ask a metadata service that most machines lack, for ever.
        if !sources.iter().any(|keys| keys.iter().all(|&key| setting(key).is_some())) {
            return Err(io::Error::other(
                "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the variables of a role",
            ));
        }
        let mut builder = s3.builder.clone().with_bucket_name(bucket);
        match setting(Key::S3Endpoint).or(setting(Key::Endpoint)) {
            Some(url) if url.starts_with("http://") => builder = builder.with_allow_http(true),
            Some(url) if !url.starts_with("https://") => {
                return Err(io::Error::other("the endpoint must start with `https://` or `http://`"));
            }
            _ => {}
        }
        // `request` retries instead, since it knows about a stop.
        let store = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() }).build()?;
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("stream-s3").enable_all().build()?;
        let prefix = Path::parse(prefix).map_err(io::Error::other)?;
        Ok(Self { url: s3.to_string(), prefix, store, runtime, stop: stop.clone() })
    }

    pub fn list(&self) -> io::Result<Vec<String>> {
        let listed = self.request(async || self.store.list_with_delimiter(Some(&self.prefix)).await)?;
        Ok(listed.objects.iter().filter_map(|object| object.location.filename()).map(str::to_owned).collect())
    }

    pub fn get(&self, name: &str) -> io::Result<(Vec<u8>, Version)> {
        self.request(async || {
            let object = self.store.get(&self.path(name)).await?;
            let version = object.meta.e_tag.clone();
            Ok((object.bytes().await?.into(), version))
        })
    }

    /// Gives less if the object ends within the range.
    pub fn get_range(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.request(async || self.store.get_range(&self.path(name), range.clone()).await).map(Vec::from)
    }

    /// `None` if there is no such object.
    pub fn version(&self, name: &str) -> io::Result<Version> {
        match self.request(async || self.store.head(&self.path(name)).await) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(found?.e_tag),
        }
    }

    pub fn put(&self, name: &str, content: Bytes) -> io::Result<()> {
        let path = self.path(name);
        if content.len() <= PART_BYTES {
            return self.request(async || self.store.put(&path, content.clone().into()).await).map(drop);
        }
        self.request(async || {
            let mut upload = self.store.put_multipart(&path).await?;
            let parts = content.chunks(PART_BYTES).map(|part| upload.put_part(content.slice_ref(part).into()));
            let mut sent = stream::iter(parts).buffered(REQUESTS_AT_ONCE).try_collect::<()>().await;
            if sent.is_ok() {
                sent = upload.complete().await.map(drop);
            }
            if sent.is_err() {
                _ = upload.abort().await;
            }
            sent
        })
    }

    /// Writes the object only if it is at `expected`, and gives its new version; `None` if it is at another.
    ///
    /// That other version may be this very write, if an attempt got through and its answer did not.
    pub fn put_if(&self, name: &str, expected: &Version, content: Bytes) -> io::Result<Version> {
        let mode = match expected {
            Some(_) => PutMode::Update(UpdateVersion { e_tag: expected.clone(), version: None }),
            None => PutMode::Create,
        };
        let path = self.path(name);
        match self.request(async || self.store.put_opts(&path, content.clone().into(), mode.clone().into()).await) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(None),
            written => written?.e_tag.map(Some).ok_or_else(|| io::Error::other("the store gives objects no ETag")),
        }
    }

    pub fn delete(&self, name: &str) -> io::Result<()> {
        match self.request(async || self.store.delete(&self.path(name)).await) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            deleted => deleted,
        }
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    fn request<T>(&self, attempt: impl AsyncFn() -> object_store::Result<T>) -> io::Result<T> {
        let mut backoff = Backoff::new(&self.stop);
        loop {
            match self.runtime.block_on(attempt()).map_err(|error| explain(&error)) {
                Err(cause) if cause.kind() == OUTAGE => {
                    backoff.wait(Error::new(cause).context(&self.url)).map_err(io::Error::other)?;
                }
                answer => return answer,
            }
        }
    }
}

const OUTAGE: ErrorKind = ErrorKind::ResourceBusy;

/// The library's own messages quote the store's answer, which can repeat the key's id and the session token.
fn explain(error: &object_store::Error) -> io::Error {
    let causes = || successors(error.source(), |&cause| cause.source());
    let answer = causes().find_map(|cause| cause.downcast_ref::<RetryError>());
    let Some((status, body)) = answer.and_then(|answer| Some((answer.status()?, answer.body()))) else {
        let failure = causes().find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind);
        let is_outage = failure.is_some_and(|kind| kind != HttpErrorKind::InvalidRequest);
        let cause = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
        return io::Error::new(if is_outage { OUTAGE } else { ErrorKind::Other }, cause);
    };
    let code = body.and_then(|body| body.split_once("<Code>")?.1.split_once('<')).map(|(code, _)| code);
    let kind = match (status.as_u16(), code) {
        (404, None | Some("NoSuchKey")) => ErrorKind::NotFound,
        (304 | 412, _) => ErrorKind::AlreadyExists,
        (416, _) => ErrorKind::UnexpectedEof,
        (501, _) => ErrorKind::Unsupported,
        (408 | 409 | 429 | 500.., _) | (_, Some("RequestTimeout" | "InternalError" | "NoSuchUpload")) => OUTAGE,
        _ => ErrorKind::Other,
    };
    let code = code.map(|code| format!(" ({})", code.escape_debug())).unwrap_or_default();
    io::Error::new(kind, format!("the store answers {status}{code}"))
}
