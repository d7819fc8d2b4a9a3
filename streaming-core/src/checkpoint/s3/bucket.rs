//! A checkpoint's files as objects. Nothing there can keep a second run out, so the latest run shuts out all others.
//!
//! A run takes over by writing a token of its own to `lock`. From then on:
//! - The manifest and new log segments are written only over the version that was there while the token still stood,
//!   and count as written only if it still stands afterwards. So what a run acts on, the next run finds.
//! - An entry is logged by replacing the segment at the version that this run last wrote. A run that takes over first
//!   changes each segment that it reads, and so the earlier run cannot add to it.
//! - State files need no care, since no two runs use the same name.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;

use super::S3;
use super::client::{Client, Version};
use crate::Stop;
use crate::checkpoint::directory::{Files, Growing, LOCK, Name, random_id};

/// A segment is sent whole with each entry, so it is kept to a size that costs little more than a request.
const SEGMENT_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(in crate::checkpoint) struct Bucket {
    client: Arc<Client>,
    token: String,
}

impl Bucket {
    pub fn new(s3: &S3, stop: &Stop) -> io::Result<Self> {
        Ok(Self { client: Arc::new(Client::new(s3, stop)?), token: format!("streaming-lock-1\n{}\n", random_id()) })
    }

    fn check_lock(&self) -> io::Result<()> {
        if self.client.get(LOCK)?.0 == self.token.as_bytes() { Ok(()) } else { Err(taken_over()) }
    }

    fn replace(&self, name: Name, content: Bytes) -> io::Result<Version> {
        let name = name.to_string();
        loop {
            let before = self.client.version(&name)?;
            self.check_lock()?;
            if let written @ Some(_) = self.client.put_if(&name, &before, content.clone())? {
                tracing::trace!(%name, "file written");
                return self.check_lock().map(|()| written);
            }
        }
    }

    /// A segment with the token at its end, where it passes for a torn write. No other run's has the same version.
    fn signed(&self, segment: &[u8]) -> Bytes {
        [segment, self.token.as_bytes()].concat().into()
    }
}

impl Files for Bucket {
    fn lock(&mut self) -> io::Result<()> {
        let token = Bytes::from(self.token.clone());
        self.client.put(LOCK, token.clone())?;
        for wrong in [None, Some(format!("\"{:032}\"", 0))] {
            if self.client.put_if(LOCK, &wrong, token.clone())?.is_some() {
                return Err(io::Error::other("the store ignores conditional writes, so two runs could both use it"));
            }
        }
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<Name>> {
        Ok(self.client.list()?.iter().filter_map(|text| Name::parse(text)).collect())
    }

    fn read(&self, name: Name) -> io::Result<Vec<u8>> {
        Ok(self.client.get(&name.to_string())?.0)
    }

    fn read_range(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        // An empty range cannot be asked for.
        if length == 0 {
            return Ok(Vec::new());
        }
        let bytes = self.client.get_range(&name.to_string(), offset..offset + length)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn write(&self, name: Name, parts: &[&[u8]]) -> io::Result<()> {
        match name {
            Name::State(_) => self.client.put(&name.to_string(), parts.concat().into()),
            _ => self.replace(name, parts.concat().into()).map(drop),
        }
    }

    fn begin(&self, name: Name, header: &[u8]) -> io::Result<Box<dyn Growing>> {
        let version = self.replace(name, self.signed(header))?;
        Ok(Box::new(Segment { bucket: self.clone(), name: name.to_string(), content: header.to_vec(), version }))
    }

    fn settle(&self, name: Name) -> io::Result<Vec<u8>> {
        let name = name.to_string();
        loop {
            let (content, version) = self.client.get(&name)?;
            self.check_lock()?;
            if self.client.put_if(&name, &version, self.signed(&content))?.is_some() {
                return Ok(content);
            }
        }
    }

    /// The names were listed before the check, so none is a later run's.
    fn remove(&self, names: &[Name]) -> io::Result<()> {
        self.check_lock()?;
        for name in names {
            self.client.delete(&name.to_string())?;
            tracing::trace!(%name, "file removed");
        }
        Ok(())
    }
}

struct Segment {
    bucket: Bucket,
    name: String,
    content: Vec<u8>,
    version: Version,
}

impl Growing for Segment {
    fn append(&mut self, record: &[u8], header: &[u8]) -> io::Result<()> {
        self.content.extend(record);
        self.content[..header.len()].copy_from_slice(header);
        let (client, object) = (&self.bucket.client, self.bucket.signed(&self.content));
        let written = match client.put_if(&self.name, &self.version, object.clone()) {
            // The answer to an earlier attempt may have been lost.
            Ok(None) => client.get(&self.name).map(|(found, version)| version.filter(|_| found == object)),
            written => written,
        };
        self.version = match written {
            Ok(None) => return Err(taken_over()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return self.bucket.check_lock().and(Err(cause)),
            written => written?,
        };
        tracing::trace!("log entry written");
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.content.len() >= SEGMENT_BYTES
    }
}

fn taken_over() -> io::Error {
    io::Error::other("a later run has taken over the checkpoint")
}
