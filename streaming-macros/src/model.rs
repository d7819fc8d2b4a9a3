//! What is sound of a pipeline, so that expansion has nothing left to refuse.

use std::collections::BTreeSet;

use syn::{Attribute, Expr, ExprPath, Ident, Type, Visibility};

use crate::duration::Duration;
use crate::operators::{Argument, Keeps, Kind, Operator};

pub struct Pipeline {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub form: Form,
    pub parameters: Vec<Parameter>,
    /// The inputs, then the `let`s. A stream is known by its place here, and comes after its parents.
    pub streams: Vec<Stream>,
    pub outputs: Vec<Chain>,
    /// The sound beginnings of chains with a mistake, in whose closures an editor can still help.
    pub loose_ends: Vec<Chain>,
}

pub enum Form {
    Whole {
        interval: Box<Duration>,
    },
    /// A part of other pipelines, whose last stream is its result.
    Fragment,
}

pub struct Parameter {
    pub name: Ident,
    /// For an input or a sink, the type of its records.
    pub ty: Type,
    pub role: Role,
    /// Whether a fragment is given it, and so needs all its lifetimes to be one.
    pub is_passed_on: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input(usize),
    Sink,
    Shared,
    /// Seen only by `foreach_rdd`.
    Mutable,
}

pub struct Stream {
    pub name: Ident,
    pub item: Type,
    pub definition: Definition,
    pub uses: usize,
    /// Whether its bad records are set aside, instead of ending the run.
    pub sets_aside: bool,
    /// In milliseconds, where literals decide it.
    pub slide: Option<u64>,
}

pub enum Definition {
    Input,
    Chain(Chain),
    Fragment {
        path: ExprPath,
        streams: Vec<Chain>,
        arguments: Vec<Expr>,
    },
    /// A table that a function loads.
    Refreshed(Call),
    /// It has a mistake, but its declared type lets the streams after it be checked.
    Broken,
}

/// A named stream and the operators called on it.
#[derive(Clone)]
pub struct Chain {
    pub root: Root,
    pub calls: Vec<Call>,
}

#[derive(Clone)]
pub struct Root {
    pub stream: usize,
    pub view: View,
    /// The name as it stands in this chain.
    pub written: Ident,
}

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Records,
    DeadLetters,
    Snapshots,
    Late,
}

#[derive(Clone)]
pub struct Call {
    pub operator: &'static Operator,
    pub name: Ident,
    /// What stands in `::<..>`.
    pub types: Vec<Type>,
    pub arguments: Vec<(Argument, Given)>,
    pub modifiers: Vec<Call>,
}

#[derive(Clone)]
pub enum Given {
    Expr(Expr),
    Stream(Chain),
    Duration(Duration),
    /// The kind of window, and its durations.
    Windows(Ident, Vec<Duration>),
    /// A place among the parameters.
    Sink(usize),
}

impl Pipeline {
    pub fn inputs(&self) -> &[Stream] {
        &self.streams[..self.streams.partition_point(|stream| matches!(stream.definition, Definition::Input))]
    }
}

impl Stream {
    /// The places of the streams that it is made of.
    pub fn parents(&self) -> BTreeSet<usize> {
        let chains = match &self.definition {
            Definition::Input | Definition::Refreshed(_) | Definition::Broken => &[],
            Definition::Chain(chain) => std::slice::from_ref(chain),
            Definition::Fragment { streams, .. } => streams.as_slice(),
        };
        chains.iter().flat_map(Chain::roots).map(|root| root.stream).collect()
    }

    /// Whether a batch holds it in several places, and so behind an `Arc`.
    pub fn is_shared(&self) -> bool {
        self.uses > 1 || self.sets_aside || self.stateful().is_some()
    }

    /// The types of its keys and rows, if it is a table.
    pub fn table(&self) -> Option<[&Type; 2]> {
        crate::types::table(&self.item).filter(|_| crate::types::is_ours(&self.item))
    }

    pub fn last_call(&self) -> Option<&Call> {
        match &self.definition {
            Definition::Chain(chain) => chain.calls.last(),
            _ => None,
        }
    }

    /// The call that gives the stream its state, if it has any.
    pub fn stateful(&self) -> Option<(&Call, Keeps)> {
        let call = self.last_call()?;
        let Kind::Stateful(keeps) = call.operator.kind else { return None };
        Some((call, keeps))
    }
}

impl Chain {
    /// The place among the parameters of the sink that it ends in.
    pub fn sink(&self) -> Option<usize> {
        if let Given::Sink(at) = self.calls.last()?.argument(Argument::Sink)? { Some(*at) } else { None }
    }

    /// Its root, and those of the chains among its arguments, in the order written.
    pub fn roots(&self) -> Vec<&Root> {
        let nested = self.calls.iter().flat_map(Call::streams).flat_map(Self::roots);
        [&self.root].into_iter().chain(nested).collect()
    }
}

impl Call {
    pub fn streams(&self) -> impl Iterator<Item = &Chain> {
        self.arguments.iter().filter_map(|(_, given)| if let Given::Stream(chain) = given { Some(chain) } else { None })
    }

    /// The streams that must slide as the one that it is called on does. A table may change more often.
    pub fn combined(&self) -> impl Iterator<Item = &Chain> {
        self.streams().filter(|_| self.argument(Argument::Table).is_none())
    }

    pub fn modifier(&self, name: &str) -> Option<&Self> {
        self.modifiers.iter().find(|modifier| modifier.operator.name == name)
    }

    /// The argument of this kind, in the call or a modifier.
    pub fn argument(&self, wanted: Argument) -> Option<&Given> {
        let own = self.arguments.iter().find(|(kind, _)| *kind == wanted).map(|(_, given)| given);
        own.or_else(|| self.modifiers.iter().find_map(|modifier| modifier.argument(wanted)))
    }

    pub fn expr(&self, wanted: Argument) -> Option<&Expr> {
        if let Given::Expr(expr) = self.argument(wanted)? { Some(expr) } else { None }
    }

    pub fn duration(&self, wanted: Argument) -> Option<&Duration> {
        if let Given::Duration(duration) = self.argument(wanted)? { Some(duration) } else { None }
    }

    /// Whether its closure takes the batch's time too.
    pub fn is_timed(&self) -> bool {
        let Some(Expr::Closure(closure)) = self.expr(Argument::Function) else { return false };
        Some(closure.inputs.len()) == self.operator.timed
    }
}

/// The name of a stream's struct: `WordCounts` for `word_counts`.
pub fn struct_name(stream: &Ident) -> Ident {
    let name = syn::ext::IdentExt::unraw(stream).to_string();
    let capitalized =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let name: String = name.split('_').map(capitalized).collect();
    let valid = syn::parse_str::<Ident>(&name).is_ok();
    Ident::new(
        &if valid { name } else { format!("Stream{name}") },
        proc_macro2::Span::call_site().located_at(stream.span()),
    )
}
