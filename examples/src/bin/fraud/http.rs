//! As much HTTP as the example needs, on hyper. A real service would use axum and reqwest in the same way.

use std::convert::Infallible;
use std::net::SocketAddr;

use http_body_util::{BodyExt, Empty, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use streaming_core::BoxError;
use tokio::net::TcpListener;

pub type Reply = (StatusCode, String);

/// Answers each request with what `handler` makes of its path, in the background, and gives the server's URL.
pub async fn serve<F: Future<Output = Reply> + Send + 'static>(
    address: SocketAddr,
    handler: impl Fn(String) -> F + Clone + Send + 'static,
) -> Result<String, BoxError> {
    let listener = TcpListener::bind(address).await.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let url = format!("http://{}", listener.local_addr()?);
    let service = service_fn(move |request: Request<Incoming>| {
        let reply = handler(request.uri().path().to_owned());
        async {
            let (status, body) = reply.await;
            let mut response = Response::new(Full::new(Bytes::from(body)));
            *response.status_mut() = status;
            Ok::<_, Infallible>(response)
        }
    });
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    drop(tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone())))
                }
                // The process is out of sockets, most likely, and some will soon be closed.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
    });
    Ok(url)
}

/// A pool of connections to one server.
pub struct Client {
    url: String,
    pool: hyper_util::client::legacy::Client<HttpConnector, Empty<Bytes>>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build_http();
        Self { url: url.trim_end_matches('/').to_owned(), pool }
    }

    pub async fn get(&self, path: &str) -> Result<String, BoxError> {
        let response = self.pool.get(format!("{}{path}", self.url).parse()?).await?;
        let status = response.status();
        let body = String::from_utf8(response.into_body().collect().await?.to_bytes().into())?;
        if status.is_success() { Ok(body) } else { Err(format!("GET {path}: {status}: {body}").into()) }
    }
}
