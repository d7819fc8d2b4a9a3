//! One key's open windows.

use std::mem;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Time;
use crate::event_time::{Window, Windows};
use crate::rdd::{merged, prefetch};
use crate::state::Frame;

/// What the records of a stretch of time come to: a tumbling window, a pane of sliding ones, or a session.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Span<V> {
    pub start: Time,
    pub end: Time,
    pub value: V,
}

impl<V> Span<V> {
    pub fn window(&self, is_closed: bool) -> Window {
        Window { start: self.start, end: self.end, is_closed }
    }
}

pub(super) struct Open<V> {
    /// In order, and none overlaps another.
    pub spans: SmallVec<Span<V>, 1>,
    /// Nothing closes before the watermark is here.
    pub due: Time,
    /// So many panes at the front each hold the sum of itself and the rest of them. With `recent`, this makes a slide
    /// cost three merges, however long the window is.
    pub folded: usize,
    /// The sum of the panes from the folded ones up to a place.
    recent: Option<Box<(usize, V)>>,
}

impl<V: Clone> Open<V> {
    pub fn new(due: Time, folded: usize) -> Self {
        Self { spans: SmallVec::new(), due, folded, recent: None }
    }

    /// Starts to read the last span, which is on the heap once there have been two.
    #[inline(always)]
    pub fn prefetch(&self) {
        let end = self.spans.as_ptr_range().end;
        prefetch(end.wrapping_sub(1));
        prefetch(end.wrapping_byte_sub(1));
    }

    /// Whether the last span holds `time`.
    #[inline(always)]
    pub fn ends_with(&self, time: Time) -> bool {
        self.spans.last().is_some_and(|last| last.start <= time && time < last.end)
    }

    #[inline(always)]
    pub fn add_to_last(&mut self, value: V, merge: impl Fn(V, V) -> V) {
        if !mem::needs_drop::<V>() {
            let Some(last) = self.spans.last_mut() else { return };
            last.value = merge(last.value.clone(), value);
        } else if let Some(last) = self.spans.pop() {
            self.spans.push(Span { value: merge(last.value, value), ..last });
        }
    }

    /// Adds a span, and tells whether all are still in order. If not, they must be [sorted](Self::sort).
    #[inline]
    pub fn push(&mut self, span: Span<V>, merge: impl Fn(V, V) -> V) -> bool {
        let last_start = self.spans.last().map(|last| last.start);
        let is_in_order = last_start <= Some(span.start);
        let overlaps = self.spans.last().is_some_and(|last| last.start < span.end && span.start < last.end);
        let span = match overlaps.then(|| self.spans.pop()).flatten() {
            None => span,
            Some(Span { start, end, value }) => {
                Span { start: start.min(span.start), end: end.max(span.end), value: merge(value, span.value) }
            }
        };
        self.spans.push(span);
        is_in_order
    }

    pub fn sort(&mut self, merge: impl Fn(V, V) -> V) {
        self.spans.sort_by_key(|span| span.start);
        let all = mem::take(&mut self.spans);
        self.spans.reserve(all.len());
        all.into_iter().for_each(|span| _ = self.push(span, &merge));
    }

    /// Gives the windows that end by `watermark`, and forgets what no other window needs.
    pub fn close(
        &mut self,
        windows: Windows,
        watermark: Time,
        merge: impl Fn(V, V) -> V,
        mut emit: impl FnMut(Window, V),
    ) {
        if let Windows::Sliding(frame) = windows {
            return self.slide(frame, watermark, merge, emit);
        }
        let closed = self.spans.partition_point(|span| span.end <= watermark);
        self.spans.drain(..closed).for_each(|span| emit(span.window(true), span.value));
        self.due = self.spans.first().map_or(Time::MAX, |span| span.end);
    }

    fn slide(&mut self, frame: Frame, watermark: Time, merge: impl Fn(V, V) -> V, mut emit: impl FnMut(Window, V)) {
        let mut first = 0;
        while first < self.spans.len() && self.due <= watermark {
            let (end, after) = (self.due, self.before(self.due));
            if self.folded <= first {
                for at in (first..after - 1).rev() {
                    self.spans[at].value = merge(self.spans[at].value.clone(), self.spans[at + 1].value.clone());
                }
                (self.folded, self.recent) = (after, None);
            }
            let (from, sum) = self.recent.take().map_or((self.folded, None), |recent| (recent.0, Some(recent.1)));
            let recent = sum.into_iter().chain(self.values(from, after)).reduce(&merge);
            let value = merged(Some(self.spans[first].value.clone()), recent.clone(), &merge);
            self.recent = recent.map(|sum| Box::new((after, sum)));
            value.into_iter().for_each(|value| emit(Window { start: end - frame.length, end, is_closed: true }, value));

            first = self.before(end + frame.slide - frame.length);
            self.due = Windows::Sliding(frame).first_end(self.spans.get(first).map_or(end, |span| span.start.max(end)));
        }
        self.spans.drain(..first);
        self.folded = self.folded.saturating_sub(first);
        self.recent = self.recent.take().filter(|_| self.folded > 0);
        self.recent.iter_mut().for_each(|recent| recent.0 -= first);
    }

    /// Gives the open windows that hold any of the `changed` times, which ascend.
    pub fn peek(
        &self,
        windows: Windows,
        changed: impl Iterator<Item = Time>,
        merge: impl Fn(V, V) -> V,
        mut emit: impl FnMut(Window, V),
    ) {
        // The least end of a window that is open and not yet given.
        let mut next = self.due;
        for time in changed {
            let Windows::Sliding(frame) = windows else {
                let span = self.spans.get(self.spans.partition_point(|span| span.end <= time));
                if let Some(span) = span.filter(|span| span.start <= time && span.end >= next) {
                    emit(span.window(false), span.value.clone());
                    next = span.end + std::time::Duration::from_millis(1);
                }
                continue;
            };
            next = next.max(windows.first_end(time));
            while next <= time + frame.length {
                let window = Window { start: next - frame.length, end: next, is_closed: false };
                let first = self.before(window.start);
                let folded = self.values(first, self.folded.min(first + 1));
                let value = folded.chain(self.values(first.max(self.folded), self.before(next))).reduce(&merge);
                value.into_iter().for_each(|value| emit(window, value));
                next = next + frame.slide;
            }
        }
    }

    /// How many spans start before `time`.
    fn before(&self, time: Time) -> usize {
        self.spans.partition_point(|span| span.start < time)
    }

    fn values(&self, from: usize, to: usize) -> impl Iterator<Item = V> {
        self.spans.get(from..to).unwrap_or_default().iter().map(|span| span.value.clone())
    }
}
