//! What a running job shows of itself: figures, the page in a real browser, metrics, health, logs and progress.

mod browser;
mod cluster;
mod figures;
mod health;
mod logs;
mod metrics;
mod progress;
mod server;
mod sources;
mod support;
mod verdict;
