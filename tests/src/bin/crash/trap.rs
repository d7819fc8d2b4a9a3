//! Crash points that the library knows nothing of: a subscriber to its ordinary log events.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

/// Prints `trapped` and signals this process at one occurrence of an event. It also shows warnings.
pub struct Trap {
    message: Option<String>,
    to_pass: AtomicUsize,
    signal: i32,
}

impl Trap {
    pub fn new(message: Option<String>, to_pass: usize, signal: i32) -> Self {
        Self { message, to_pass: to_pass.into(), signal }
    }
}

impl Subscriber for Trap {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let message = (field.name() == "message").then(|| format!("{value:?}"));
            if let Some(message) = message.as_ref().filter(|_| *event.metadata().level() <= Level::WARN) {
                eprintln!("{message}");
            }
            let is_step = message.is_some() && message == self.message;
            if is_step && self.to_pass.fetch_sub(1, Ordering::Relaxed) == 0 {
                println!("trapped");
                signal_hook::low_level::raise(self.signal).expect("a process can signal itself");
            }
        });
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
