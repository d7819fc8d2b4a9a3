//! How often each stream has a batch, as far as literals tell. `start` checks the rest.

use super::Checker;
use crate::duration::{Duration, spelled};
use crate::model::Chain;
use crate::operators::Argument;

impl Checker {
    /// Checks the chain's windows and what it combines, and gives its slide in milliseconds.
    pub(super) fn slide(&mut self, chain: &Chain) -> Option<u64> {
        let mut slide = self.streams[chain.root.stream].slide;
        for call in &chain.calls {
            for other in call.combined() {
                match (slide, self.slide(other)) {
                    (Some(left), Some(right)) if left != right => {
                        let (name, left, right) = (call.operator.name, spelled(left), spelled(right));
                        let message = format!(
                            "`{name}` needs streams with one slide, but these have a batch every {left} and every {right}: window the faster one, with the other's slide"
                        );
                        self.error(&other.root.written, message);
                    }
                    (_, other) => slide = slide.or(other),
                }
            }
            if let Some(length) = call.duration(Argument::Length) {
                self.is_multiple("window", length, slide);
            }
            if let Some(new) = call.duration(Argument::Slide) {
                slide = new.millis.filter(|_| self.is_multiple("slide", new, slide));
            }
        }
        slide
    }

    fn is_multiple(&mut self, what: &str, duration: &Duration, parent: Option<u64>) -> bool {
        let Some((millis, parent)) =
            duration.millis.zip(parent).filter(|(millis, parent)| !millis.is_multiple_of(*parent))
        else {
            return true;
        };
        let (next, parent) = (spelled(millis.next_multiple_of(parent)), spelled(parent));
        let message = format!(
            "this stream has a batch every {parent}, so its {what} must be a multiple of that, such as `{next}`"
        );
        self.error(&duration.written, message);
        false
    }
}
