//! The flags that the example jobs share.

use std::path::PathBuf;

use streaming_core::prelude::*;
use streaming_core::{Result, StreamingListener, SystemClock};

/// How to run a job, whatever it reads and writes.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Setup {
    /// Keep positions and state here, so that each result is written exactly once.
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Serve the live page here, such as at 127.0.0.1:4040.
    #[arg(long, value_name = "HOST:PORT")]
    page: Option<String>,
    /// Run as so many processes on this machine. With one, the STREAMING_ variables may name peers elsewhere.
    #[arg(long, value_name = "N", default_value_t = 1)]
    processes: usize,
}

impl Setup {
    /// With several processes, this returns only in the copies that it starts.
    pub fn context(self) -> Result<StreamingContext<SystemClock, impl StreamingListener>> {
        let cluster = Cluster::launch(self.processes)?;
        // Process 0's page shows them all, and on one machine they cannot share an address.
        let page = self.page.filter(|_| self.processes == 1 || cluster.process().index == 0);
        let context = StreamingContext::new().cluster(cluster).listener(page.map(web::serve_at).transpose()?);
        Ok(self.checkpoint.into_iter().fold(context, StreamingContext::checkpoint))
    }
}
