//! The log says when recovery no longer needs a file.

use std::fmt::Debug;

use crossbeam::channel::{self, Sender};
use streaming_core::{Input, Saved, files};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use crate::support::*;

struct Messages(Sender<String>);

impl Subscriber for Messages {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, value: &dyn Debug| self.0.send(format!("{value:?}")).unwrap());
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn logged(source: &mut impl Input, checkpoint: &Saved) -> Vec<String> {
    let (sender, messages) = channel::unbounded();
    tracing::subscriber::with_default(Messages(sender), || source.checkpointed(checkpoint).unwrap());
    messages.try_iter().collect()
}

#[test]
fn a_file_is_released_once_by_the_checkpoint_that_holds_its_end() {
    let folder = Folder::new();
    folder.append("a", numbered("line", 0..1000));
    let mut job = Job::start(|| files::source(folder.root()).text());
    job.try_tick(4000).unwrap();
    job.checkpoint();
    job.tick();
    assert_eq!(logged(&mut job.source, &job.position), NOTHING);

    job.checkpoint();
    let released = format!("{} is read and checkpointed: it may be archived", folder.path("a").display());
    assert_eq!(logged(&mut job.source, &job.position), [released]);
    assert_eq!(logged(&mut job.source, &job.position), NOTHING);
    folder.remove("a");
    job.crash();
}
