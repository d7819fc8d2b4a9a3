//! The live page, with `/metrics`, `/healthz` and `/readyz`, served by the job itself.
//!
//! ```
//! use streaming_core::prelude::*;
//! # stream! {
//! #     #[batch(1s)]
//! #     fn job(lines: DStream<&str>) { lines.print(); }
//! # }
//! # let lines = memory::source([["a"]]).text();
//!
//! let page = web::serve()?;
//! println!("watch the job at {}", page.url());
//! StreamingContext::new().listener(page).run_until_caught_up(job(lines))?;
//! # Ok::<(), streaming_core::Error>(())
//! ```

mod metrics;
mod routes;
mod server;

use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use self::routes::Site;
use self::server::Server;
use crate::status::{Monitor, Status};
use crate::sync::lock;
use crate::{Error, Result, StreamingListener};

/// Spark's port, and those after it.
const PORTS: std::ops::Range<u16> = 4040..4104;

/// Serves a page that only this machine can reach, on the first free port from 4040.
pub fn serve() -> Result<Page> {
    let addresses: Vec<_> = PORTS.chain([0]).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).collect();
    Page::new(TcpListener::bind(&*addresses).map_err(cannot_serve(Ipv4Addr::LOCALHOST))?)
}

/// Serves a page at exactly this address, such as `"0.0.0.0:9400"`. Port 0 takes any that is free.
///
/// There is no password and no TLS: whoever can reach the address can read the page.
pub fn serve_at(address: impl ToSocketAddrs + Display) -> Result<Page> {
    Page::new(TcpListener::bind(&address).map_err(cannot_serve(address))?)
}

fn cannot_serve(address: impl Display) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::from(error).context(format_args!("cannot serve the page at {address}"))
}

/// A page, which shows the run that it is a [listener](crate::StreamingContext::listener) of.
///
/// It is served until the last clone is dropped. Keep one to go on showing how the run ended.
#[derive(Clone, Debug)]
#[must_use = "dropping this ends the page: give it to `StreamingContext::listener`"]
pub struct Page {
    site: Arc<Site>,
    server: Arc<Server>,
}

impl Page {
    fn new(listener: TcpListener) -> Result<Self> {
        let site = Arc::new(Site::default());
        let server = Arc::new(Server::start(listener, Arc::clone(&site))?);
        Ok(Self { site, server })
    }

    /// Also answers requests for the host `name`. Otherwise only `localhost` and IP addresses are answered, since any
    /// web site can point a name of its own at this machine.
    pub fn allow_host(self, name: impl Into<String>) -> Self {
        lock(&self.site.hosts).push(name.into());
        self
    }

    /// Where this machine reaches the page.
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// The same for a browser, such as `http://127.0.0.1:4040`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// What the page shows now.
    pub fn status(&self) -> Status {
        self.site.watcher.status()
    }
}

impl StreamingListener for Page {
    fn on_run_started(&mut self, monitor: &Monitor) {
        self.site.watcher.clone().on_run_started(monitor);
    }
}
