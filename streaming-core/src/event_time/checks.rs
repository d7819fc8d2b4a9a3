//! Whether streams have event time, as constants: a pipeline's macro cannot see into a fragment, but the compiler can.

/// What a stream lacks, each as the message for an operator that needs it, and the first mistake on the way to it.
#[derive(Clone, Copy)]
pub struct Timing {
    untimed: Option<&'static str>,
    /// Why its records are not in their source partitions' order.
    mixed: Option<&'static str>,
    pub mistake: Option<&'static str>,
}

impl Timing {
    /// It suits every operator.
    pub const UNKNOWN: Self = Self { untimed: None, mixed: None, mistake: None };

    /// One of a fragment's inputs. Too few of them are reported by the call itself.
    pub const fn at(inputs: &[Self], at: usize) -> Self {
        if at < inputs.len() { inputs[at] } else { Self::UNKNOWN }
    }

    /// What later streams go on with, once a mistake has been reported.
    pub const fn reported(self) -> Self {
        if self.mistake.is_some() { Self::UNKNOWN } else { self }
    }

    /// That of a union or join.
    pub const fn with(self, other: Self) -> Self {
        Self {
            untimed: first(self.untimed, other.untimed),
            mixed: first(self.mixed, other.mixed),
            mistake: first(self.mistake, other.mistake),
        }
    }

    /// An earlier reason stays, since it has to be put right first.
    pub const fn untimed(self, message: &'static str) -> Self {
        Self { untimed: first(self.untimed, Some(message)), ..self }
    }

    pub const fn mixed(self, message: &'static str) -> Self {
        Self { mixed: first(self.mixed, Some(message)), ..self }
    }

    pub const fn needing_time(self) -> Self {
        Self { mistake: first(self.mistake, self.untimed), ..self }
    }

    pub const fn given_time(self) -> Self {
        Self { untimed: None, mixed: None, mistake: first(self.mistake, self.mixed) }
    }
}

const fn first(one: Option<&'static str>, other: Option<&'static str>) -> Option<&'static str> {
    if one.is_some() { one } else { other }
}
