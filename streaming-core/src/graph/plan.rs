//! A graph's shape: what `start` checks, and what can be printed.

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::state::Frame;
use crate::time::millis;
use crate::{Error, Result};

/// No duration may be longer, which keeps all arithmetic on times far from overflow.
const LONGEST: Duration = Duration::from_secs(36_500 * 24 * 3600);

/// A pipeline's streams, slides and stages. It prints as text, or as a chart with [`to_mermaid`](Self::to_mermaid).
#[derive(Clone, Debug)]
pub struct Plan {
    name: &'static str,
    interval: Duration,
    nodes: Vec<Node>,
    /// The streams whose fragments are being added, outermost first.
    scope: Vec<&'static str>,
    problems: Vec<String>,
}

/// A stream of a [`Plan`].
#[derive(Clone, Copy, Debug)]
pub struct StreamId(pub(crate) usize);

/// An operator's name, and whether it starts a new stage.
pub type Step = (&'static str, bool);

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub name: String,
    pub role: Role,
    pub parents: Vec<StreamId>,
    pub steps: &'static [Step],
    slide: Duration,
    window: Option<Duration>,
    is_timed: bool,
    /// For a table, whether other inputs wait for its own.
    pub table: Option<bool>,
}

/// What a part of a pipeline is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A stream that a source gives.
    Input,
    /// A named stream that keeps nothing.
    Stream,
    /// A named stream with a window or state.
    State,
    /// An output.
    Output,
}

/// What the generated code builds a plan with. A wrong duration is noted for `start`, and replaced by a harmless one.
#[doc(hidden)]
impl Plan {
    pub fn new(name: &'static str, interval: Duration) -> Self {
        let mut plan = Self { name, interval, nodes: Vec::new(), scope: Vec::new(), problems: Vec::new() };
        plan.interval = plan.checked(name, "batch interval", interval, Duration::from_millis(1));
        plan
    }

    pub fn input(&mut self, name: &str) -> StreamId {
        self.add(name, Role::Input, &[], &[])
    }

    pub fn stream(&mut self, name: &str, parents: &[StreamId], steps: &'static [Step]) -> StreamId {
        self.add(name, Role::Stream, parents, steps)
    }

    pub fn output(&mut self, name: &str, parents: &[StreamId], steps: &'static [Step]) -> StreamId {
        self.add(name, Role::Output, parents, steps)
    }

    /// Notes that a stream has state, and gives the state's name.
    pub fn state(&mut self, stream: StreamId) -> String {
        self.nodes[stream.0].role = Role::State;
        self.nodes[stream.0].name.clone()
    }

    /// Notes that a stream ends in a window, whose slide is by default its parent's.
    pub fn window(&mut self, stream: StreamId, length: Duration, slide: Option<Duration>) -> Frame {
        let Node { name, slide: parent, .. } = self.nodes[stream.0].clone();
        let length = self.checked(&name, "window", length, parent);
        let slide = self.checked(&name, "slide", slide.unwrap_or(parent), parent);
        (self.nodes[stream.0].window, self.nodes[stream.0].slide) = (Some(length), slide);
        Frame { length, slide }
    }

    /// Checks a duration that need not be a multiple of anything.
    pub fn duration(&mut self, stream: StreamId, what: &str, duration: Duration) -> Duration {
        self.checked(&self.nodes[stream.0].name.clone(), what, duration, Duration::from_millis(1))
    }

    /// The same, for one that may be zero.
    pub fn bound(&mut self, stream: StreamId, what: &str, duration: Duration) -> Duration {
        if duration.is_zero() { duration } else { self.duration(stream, what, duration) }
    }

    /// Notes that a stream gives or drops event time. Any other has it if all its parents do.
    pub fn set_timed(&mut self, stream: StreamId, is_timed: bool) {
        self.nodes[stream.0].is_timed = is_timed;
    }

    pub fn is_timed(&self, stream: StreamId) -> bool {
        self.nodes[stream.0].is_timed
    }

    /// Notes that a stream is a table.
    pub fn table(&mut self, stream: StreamId, is_loaded_first: bool) {
        self.nodes[stream.0].table = Some(is_loaded_first);
    }

    /// Runs `add`, whose streams are named after the stream `name` that they are a fragment of.
    pub fn fragment<T>(&mut self, name: &'static str, add: impl FnOnce(&mut Self) -> T) -> T {
        self.scope.push(name);
        let fragment = add(self);
        self.scope.pop();
        fragment
    }
}

impl Plan {
    /// The pipeline's name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The batch interval.
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// The plan as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        let mut chart = String::from("flowchart TD\n");
        for (id, node) in self.nodes.iter().enumerate() {
            let (open, close) = match node.role {
                Role::Input => ("([", "])"),
                Role::Stream => ("[", "]"),
                Role::State => ("[(", ")]"),
                Role::Output => ("[/", "/]"),
            };
            let label = [node.name.clone(), node.stages(), node.timing()].join("<br>").replace('#', "#35;");
            _ = writeln!(chart, "    n{id}{open}\"{label}\"{close}");
            node.parents.iter().for_each(|parent| _ = writeln!(chart, "    n{} --> n{id}", parent.0));
        }
        chart
    }

    /// Notes a mistake for `start`.
    pub(crate) fn refuse_stream(&mut self, stream: StreamId, problem: impl fmt::Display) {
        self.problems.push(format!("`{}` {problem}", self.nodes[stream.0].name));
    }

    pub(crate) fn has_event_time(&self) -> bool {
        self.nodes.iter().flat_map(|node| node.steps).any(|&(name, _)| name == "event_time")
    }

    pub(crate) fn name_of(&self, stream: StreamId) -> &str {
        &self.nodes[stream.0].name
    }

    /// Notes a mistake for `start` to report.
    pub(crate) fn refuse(&mut self, problem: String) {
        self.problems.push(problem);
    }

    /// The names of the inputs behind each table that is loaded first.
    pub(crate) fn table_inputs(&self) -> Vec<BTreeSet<String>> {
        let mut inputs: Vec<BTreeSet<String>> = Vec::new();
        for node in &self.nodes {
            let own = (node.role == Role::Input).then(|| node.name.clone());
            inputs.push(node.parents.iter().flat_map(|parent| inputs[parent.0].clone()).chain(own).collect());
        }
        let tables = self.nodes.iter().zip(inputs).filter(|(node, _)| node.table == Some(true));
        tables.map(|(_, inputs)| inputs).collect()
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn is_stateful(&self) -> bool {
        self.nodes.iter().any(|node| node.role == Role::State)
    }

    /// Each window's name and slide, and how long a record can stay in it and the windows before it.
    pub(crate) fn windows(&self) -> Vec<(String, Duration, Duration)> {
        let mut reaches: Vec<Duration> = Vec::new();
        for node in &self.nodes {
            let before = node.parents.iter().map(|parent| reaches[parent.0]).max();
            reaches.push(before.unwrap_or_default() + node.window.unwrap_or_default());
        }
        let windows = self.nodes.iter().zip(reaches).filter(|(node, _)| node.window.is_some());
        windows.map(|(node, reach)| (node.name.clone(), node.slide, reach)).collect()
    }

    /// Fails with every mistake that the macro could not see.
    pub(crate) fn check(&self) -> Result<()> {
        if self.problems.is_empty() { Ok(()) } else { Err(Error::new(self.problems.join("; "))) }
    }

    fn add(&mut self, name: &str, role: Role, parents: &[StreamId], steps: &'static [Step]) -> StreamId {
        let name =
            self.scope.iter().copied().chain([name]).filter(|name| !name.is_empty()).collect::<Vec<_>>().join(".");
        let nodes = parents.iter().map(|parent| &self.nodes[parent.0]);
        let is_timed = role != Role::Input && nodes.clone().all(|parent| parent.is_timed || parent.table.is_some());
        // A table that is there in every batch suits any slide.
        let combined = nodes.filter(|parent| parent.table.is_none() || parent.slide != self.interval);
        let mut slides = combined.map(|parent| parent.slide);
        let slide = slides.next().unwrap_or(self.interval);
        if let Some(other) = slides.find(|&other| other != slide) {
            let (left, right) = (Spelled(slide), Spelled(other));
            self.problems
                .push(format!("`{name}` combines streams that slide by {left} and by {right}: give them one slide"));
        }
        self.nodes.push(Node {
            name,
            role,
            parents: parents.to_vec(),
            steps,
            slide,
            window: None,
            is_timed,
            table: None,
        });
        StreamId(self.nodes.len() - 1)
    }

    fn checked(&mut self, name: &str, what: &str, duration: Duration, unit: Duration) -> Duration {
        let problem = if duration.is_zero() {
            "must not be zero".to_owned()
        } else if duration > LONGEST {
            format!("must not be over {}", Spelled(LONGEST))
        } else if !duration.as_nanos().is_multiple_of(unit.as_nanos()) {
            format!("is {duration:?}, but must be a multiple of {}", Spelled(unit))
        } else {
            return duration;
        };
        self.problems.push(format!("the {what} of `{name}` {problem}"));
        unit
    }
}

impl Node {
    /// The steps, with a bar where a new stage starts.
    pub fn stages(&self) -> String {
        let steps = self.steps.iter().map(|&(name, new_stage)| format!("{}{name}", if new_stage { "| " } else { "" }));
        if self.role == Role::Input { "input".to_owned() } else { steps.collect::<Vec<_>>().join(" ") }
    }

    pub fn timing(&self) -> String {
        let window = self.window.map(|length| format!("last {} ", Spelled(length)));
        format!("{}every {}", window.unwrap_or_default(), Spelled(self.slide))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, in batches of {}", self.name, Spelled(self.interval))?;
        self.nodes.iter().try_for_each(|node| {
            let parents: Vec<_> = node.parents.iter().map(|parent| self.nodes[parent.0].name.as_str()).collect();
            let from = if parents.is_empty() { String::new() } else { format!("{}: ", parents.join(", ")) };
            let name = if node.role == Role::Output { "output" } else { &node.name };
            writeln!(f, "  {name} = {from}{} ({})", node.stages(), node.timing())
        })
    }
}

/// A duration as it is written in `stream!`.
pub(crate) struct Spelled(pub Duration);

impl fmt::Display for Spelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = millis(self.0);
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")];
        let (size, unit) = units.into_iter().find(|&(size, _)| millis.is_multiple_of(size)).unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}
