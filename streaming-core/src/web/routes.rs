//! What each request is answered with.

use std::borrow::Cow;
use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Mutex;

use httparse::Request;

use super::metrics;
use crate::status::{Phase, Watcher};
use crate::sync::lock;

#[derive(Debug, Default)]
pub(super) struct Site {
    pub watcher: Watcher,
    /// The names that it may be asked for by, besides `localhost`.
    pub hosts: Mutex<Vec<String>>,
    /// Held while answering, so that any number of requests take one core from the job at most.
    turn: Mutex<()>,
}

pub(super) struct Response {
    pub status: &'static str,
    pub kind: &'static str,
    pub body: Cow<'static, str>,
}

const OK: &str = "200 OK";

impl Response {
    fn ok(kind: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self { status: OK, kind, body: body.into() }
    }

    pub fn text(status: &'static str, text: impl Display) -> Self {
        Self { status, kind: "text/plain; charset=utf-8", body: format!("{text}\n").into() }
    }
}

impl Site {
    pub fn respond(&self, request: &Request<'_, '_>) -> Response {
        let _turn = lock(&self.turn);
        // Browsers always name the host, so a probe that does not is no other site's.
        let mut hosts = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host"));
        if !hosts.all(|host| str::from_utf8(host.value).is_ok_and(|host| self.is_ours(host))) {
            let advice = "ask for this page by its IP address, or have the job call `allow_host` with this name";
            return Response::text("403 Forbidden", advice);
        }
        if !matches!(request.method, Some("GET" | "HEAD")) {
            return Response::text("405 Method Not Allowed", "this page can only be read");
        }
        match request.path.and_then(|target| target.split('?').next()).unwrap_or_default() {
            "/" => Response::ok("text/html; charset=utf-8", include_str!("page/index.html")),
            "/style.css" => Response::ok("text/css; charset=utf-8", include_str!("page/style.css")),
            "/icon.svg" => Response::ok("image/svg+xml", include_str!("page/icon.svg")),
            "/page.js" => Response::ok("text/javascript; charset=utf-8", SCRIPT),
            "/status.json" => match serde_json::to_string(&self.watcher.status()) {
                Ok(json) => Response::ok("application/json", json),
                Err(error) => Response::text("500 Internal Server Error", error),
            },
            "/metrics" => Response::ok("text/plain; version=0.0.4; charset=utf-8", metrics::of(&self.watcher.status())),
            "/healthz" => self.probe(|phase| !matches!(phase, Phase::Stopped | Phase::Failed(_))),
            "/readyz" => self.probe(|phase| *phase == Phase::Running),
            _ => Response::text("404 Not Found", "there are /, /status.json, /metrics, /healthz and /readyz"),
        }
    }

    fn probe(&self, passes: impl Fn(&Phase) -> bool) -> Response {
        let status = self.watcher.status();
        Response::text(if passes(&status.phase) { OK } else { "503 Service Unavailable" }, status.summary)
    }

    /// A site that has pointed its own name at this machine still asks by that name.
    fn is_ours(&self, host: &str) -> bool {
        let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
        let name = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
        let allowed = lock(&self.hosts);
        let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.any(|ours| ours.eq_ignore_ascii_case(name))
    }
}

const SCRIPT: &str = concat!(
    include_str!("page/words.js"),
    include_str!("page/chart.js"),
    include_str!("page/graph.js"),
    include_str!("page/panels.js"),
    include_str!("page/main.js"),
);
