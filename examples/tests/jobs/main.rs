//! The example jobs, run as a user runs them.

mod ad_attribution;
mod change_capture;
mod fraud;
mod log_alerts;
mod support;
