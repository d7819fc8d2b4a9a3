//! Slides as constants. A pipeline's macro cannot see into a fragment, so the compiler works these out for it.

/// A duration in milliseconds, if literals decide it, and the first mistake on the way to it.
#[derive(Clone, Copy)]
pub struct Slide {
    millis: Option<u64>,
    pub mistake: Option<&'static str>,
}

impl Slide {
    pub const UNKNOWN: Self = Self { millis: None, mistake: None };

    pub const fn of(millis: u64) -> Self {
        Self { millis: Some(millis), mistake: None }
    }

    /// One of a fragment's arguments. Too few of them are reported by the call itself.
    pub const fn at(arguments: &[Self], at: usize) -> Self {
        if at < arguments.len() { arguments[at] } else { Self::UNKNOWN }
    }

    /// What later streams go on with, once a mistake has been reported.
    pub const fn reported(self) -> Self {
        if self.mistake.is_some() { Self::UNKNOWN } else { self }
    }

    /// The slide of a union or join.
    pub const fn with(self, other: Self, mistake: &'static str) -> Self {
        match (self.mistake, other.mistake, self.millis, other.millis) {
            (None, Some(_), ..) | (None, None, None, _) => other,
            (None, None, Some(left), Some(right)) if left != right => Self { mistake: Some(mistake), ..self },
            _ => self,
        }
    }

    /// The same slide, which `duration` must be a multiple of.
    pub const fn dividing(self, duration: Self, mistake: &'static str) -> Self {
        match (self.mistake, self.millis, duration.millis) {
            (None, Some(slide), Some(millis)) if !millis.is_multiple_of(slide) => {
                Self { mistake: Some(mistake), ..self }
            }
            _ => self,
        }
    }

    /// The slide of a window that sets its own.
    pub const fn becoming(self, slide: Self, mistake: &'static str) -> Self {
        Self { millis: slide.millis, ..self.dividing(slide, mistake) }
    }
}
