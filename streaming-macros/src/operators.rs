//! Every operator, once: checks, suggestions and expansion all read this table.

use self::Argument::{Count, Function, Inverse, Length, Sink, Slide, Stream, Timeout, Value};
use self::Kind::{Keyed, Lifted, Modifier, Output, Rdd, Stateful, View};

pub struct Operator {
    pub name: &'static str,
    pub kind: Kind,
    /// The argument lists it takes, no two of the same length.
    pub forms: &'static [&'static [Argument]],
    /// Its arguments as an example, for messages.
    pub usage: &'static str,
    /// Whether its records wait for all of the parent's.
    pub starts_stage: bool,
    /// A closure of this many parameters is also given the batch's time.
    pub timed: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The method of `Transformations` with its name.
    Rdd,
    /// The method of `KeyedTransformations` with its name.
    Keyed,
    /// The core's function with its name, given the batch.
    Lifted,
    /// The same, given state too. It ends a typed `let`.
    Stateful(Keeps),
    /// It ends a statement.
    Output,
    /// Another stream that a named one gives.
    View,
    /// A setting of the operator before it, which must be one of these.
    Modifier(&'static [&'static str]),
}

/// What a stateful operator keeps, in terms of its stream's declared type.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeps {
    Records,
    RecordsToGroup,
    Reduction,
    ReductionByKey,
    ValueByKey,
    /// The key and state types that are written after its name.
    WrittenTypes,
    /// The batch's own records, for no longer than the batch.
    Lent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    Function,
    Inverse,
    Stream,
    Sink,
    Length,
    Slide,
    Timeout,
    /// A number that must not be zero.
    Count,
    Value,
}

const NONE: &[&[Argument]] = &[&[]];
const FUNCTION: &[&[Argument]] = &[&[Function]];
const STREAM: &[&[Argument]] = &[&[Stream]];
const WINDOW: &[&[Argument]] = &[&[Length], &[Length, Slide]];
const REDUCING: &[&[Argument]] =
    &[&[Function, Length], &[Function, Length, Slide], &[Function, Inverse, Length, Slide]];

const fn narrow(
    name: &'static str,
    kind: Kind,
    forms: &'static [&'static [Argument]],
    usage: &'static str,
) -> Operator {
    Operator { name, kind, forms, usage, starts_stage: false, timed: None }
}

const fn wide(name: &'static str, kind: Kind, forms: &'static [&'static [Argument]], usage: &'static str) -> Operator {
    Operator { starts_stage: true, ..narrow(name, kind, forms, usage) }
}

const fn timed(parameters: usize, operator: Operator) -> Operator {
    Operator { timed: Some(parameters), ..operator }
}

pub const OPERATORS: &[Operator] = &[
    narrow("map", Rdd, FUNCTION, "|record| .."),
    narrow("try_map", Rdd, FUNCTION, "|record| Ok(..)"),
    narrow("flat_map", Rdd, FUNCTION, "|record| .."),
    narrow("filter", Rdd, FUNCTION, "|record| .."),
    narrow("filter_map", Rdd, FUNCTION, "|record| Some(..)"),
    narrow("inspect", Rdd, FUNCTION, "|record| .."),
    narrow("map_partitions", Rdd, FUNCTION, "|records| .."),
    narrow("glom", Rdd, NONE, ""),
    narrow("key_by", Rdd, FUNCTION, "|record| .."),
    narrow("union", Rdd, STREAM, "other"),
    wide("cache", Rdd, NONE, ""),
    wide("repartition", Lifted, &[&[Count]], "4"),
    wide("count", Lifted, NONE, ""),
    wide("count_by_value", Lifted, NONE, ""),
    wide("reduce", Lifted, FUNCTION, "|a, b| .."),
    timed(2, narrow("transform", Lifted, FUNCTION, "|rdd, time| ..")),
    timed(3, narrow("transform_with", Lifted, &[&[Stream, Function]], "other, |left, right, time| ..")),
    wide("by_ref", Stateful(Keeps::Lent), NONE, ""),
    narrow("keys", Keyed, NONE, ""),
    narrow("values", Keyed, NONE, ""),
    narrow("map_values", Keyed, FUNCTION, "|value| .."),
    narrow("flat_map_values", Keyed, FUNCTION, "|value| .."),
    wide("reduce_by_key", Lifted, FUNCTION, "|a, b| .."),
    wide("group_by_key", Lifted, NONE, ""),
    wide("combine_by_key", Lifted, &[&[Function, Function, Function]], "|value| .., |sum, value| .., |a, b| .."),
    wide("cogroup", Lifted, STREAM, "other"),
    wide("join", Lifted, STREAM, "other"),
    wide("left_outer_join", Lifted, STREAM, "other"),
    wide("right_outer_join", Lifted, STREAM, "other"),
    wide("full_outer_join", Lifted, STREAM, "other"),
    wide("window", Stateful(Keeps::Records), WINDOW, "30s, 10s"),
    wide("count_by_window", Stateful(Keeps::Reduction), WINDOW, "30s, 10s"),
    wide("reduce_by_window", Stateful(Keeps::Reduction), REDUCING, "|a, b| .., 30s, 10s"),
    wide("count_by_value_and_window", Stateful(Keeps::ReductionByKey), WINDOW, "30s, 10s"),
    wide("group_by_key_and_window", Stateful(Keeps::RecordsToGroup), WINDOW, "30s, 10s"),
    wide("reduce_by_key_and_window", Stateful(Keeps::ReductionByKey), REDUCING, "|a, b| .., 30s, 10s"),
    wide("update_state_by_key", Stateful(Keeps::ValueByKey), FUNCTION, "|values, state| Some(..)"),
    timed(4, wide("map_with_state", Stateful(Keeps::WrittenTypes), FUNCTION, "|key, value, state| ..")),
    narrow("initial_state", Modifier(&["update_state_by_key", "map_with_state"]), &[&[Value]], "[(key, state)]"),
    narrow("timeout", Modifier(&["map_with_state"]), &[&[Timeout]], "30min"),
    narrow("skip_bad_records", Modifier(&["try_map"]), NONE, ""),
    wide("state_snapshots", View, NONE, ""),
    narrow("dead_letters", View, NONE, ""),
    timed(2, narrow("foreach_rdd", Output, FUNCTION, "|rdd, time| ..")),
    narrow("foreach_partition", Output, FUNCTION, "|records| .."),
    narrow("print", Output, &[&[], &[Value]], ""),
    narrow("write_to", Output, &[&[Sink]], "sink"),
];

/// What only an RDD has, and where to call it.
pub const OF_RDDS: &[(&str, &[&str])] = &[
    ("transform", &["distinct", "sort_by", "sample", "subtract", "intersection", "zip_with_index"]),
    ("foreach_rdd", &["collect", "take", "first", "is_empty", "foreach", "fold", "aggregate", "top", "take_ordered"]),
    ("foreach_rdd", &["count_by_key", "collect_as_map", "to_debug_string"]),
];

pub fn find(name: &str) -> Option<&'static Operator> {
    OPERATORS.iter().find(|operator| operator.name == name)
}
