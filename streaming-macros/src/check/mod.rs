//! Turns a function into a [`Pipeline`], and finds all its independent mistakes.
//!
//! After a mistake the checker goes on with what it can still know, and says nothing of what merely follows from it.

mod chain;
mod names;
mod refreshed;
mod routes;
mod signature;
mod slides;
mod tables;
mod windows;

use std::collections::HashMap;
use std::fmt::Display;

use quote::ToTokens;
use syn::{Error, Expr, ExprCall, Ident, ItemFn, Local, Pat, Stmt, Type, parse_quote};

use self::chain::Place;
pub use self::signature::result_type;
use crate::model::{Chain, Definition, Parameter, Pipeline, Role, Stream, struct_name};
use crate::operators::{Holds, Keeps, Kind};
use crate::types;

const NO_VALUES: &str =
    "a `let` here declares a `DStream<Record>`: make any other value a `const` outside `stream!`, or a parameter";

pub struct Checked {
    /// `None` if a mistake in the signature leaves nothing to build on.
    pub pipeline: Option<Pipeline>,
    pub errors: Vec<Error>,
    pub unknown_operators: Vec<Ident>,
}

pub fn check(function: &ItemFn) -> Checked {
    let mut checker = Checker {
        later: function.block.stmts.iter().filter_map(declared_name).cloned().collect(),
        ..Checker::default()
    };
    let form = checker.signature(function);
    let result = result_type(function);
    let mut statements = function.block.stmts.as_slice();
    let tail = result.and_then(|_| checker.split_result(function, &mut statements));
    statements.iter().for_each(|statement| checker.statement(statement, result.is_some()));
    if let Some(item) = result {
        checker.result(&function.sig.ident, item, tail);
    } else if !checker.has_output {
        let message =
            "this pipeline has no output: end a stream with `.print()`, `.foreach_rdd(..)` or `.write_to(..)`";
        checker.error(&function.sig.ident, message);
        checker.incomplete = true;
    }
    checker.everything_leads_somewhere();

    let Checker { errors, parameters, streams, outputs, loose_ends, unknown_operators, .. } = checker;
    let mut attributes: Vec<_> =
        function.attrs.iter().filter(|attribute| !attribute.path().is_ident("batch")).cloned().collect();
    // What was left out would have used names that now seem unused.
    attributes.extend((!errors.is_empty()).then(|| parse_quote!(#[allow(unused, unexpected_cfgs)])));
    let (visibility, name) = (function.vis.clone(), function.sig.ident.clone());
    let pipeline =
        form.map(|form| Pipeline { attributes, visibility, name, form, parameters, streams, outputs, loose_ends });
    Checked { pipeline, errors, unknown_operators }
}

/// The name that a `let` declares.
pub fn declared_name(statement: &Stmt) -> Option<&Ident> {
    let Stmt::Local(local) = statement else { return None };
    name_and_type(&local.pat).map(|(name, _)| name)
}

fn name_and_type(pattern: &Pat) -> Option<(&Ident, Option<&Type>)> {
    match pattern {
        Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => Some((&pattern.ident, None)),
        Pat::Type(typed) => Some((name_and_type(&typed.pat)?.0, Some(&typed.ty))),
        _ => None,
    }
}

#[derive(Default)]
struct Checker {
    errors: Vec<Error>,
    parameters: Vec<Parameter>,
    streams: Vec<Stream>,
    outputs: Vec<Chain>,
    loose_ends: Vec<Chain>,
    unknown_operators: Vec<Ident>,
    names: HashMap<Ident, Name>,
    /// The names in the order they were declared.
    order: Vec<Ident>,
    /// Each struct's stream.
    structs: HashMap<Ident, Ident>,
    /// The names of all `let`s, to tell one that comes too late from an unknown one.
    later: Vec<Ident>,
    is_fragment: bool,
    has_output: bool,
    /// Whether a mistake hides where streams were meant to lead.
    incomplete: bool,
}

struct Name {
    meaning: Meaning,
    used: bool,
}

enum Meaning {
    Stream(usize),
    /// A `let` without a type, which becomes part of the chain that uses it.
    Alias(Chain),
    Parameter(usize),
    /// A stream with a mistake, and no type to go on with.
    Broken,
}

impl Checker {
    fn error(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.errors.push(Error::new_spanned(tokens, message));
    }

    /// Notes a mistake, and gives up on what was being read.
    fn refuse<T>(&mut self, tokens: impl ToTokens, message: impl Display) -> Option<T> {
        self.error(tokens, message);
        None
    }

    fn statement(&mut self, statement: &Stmt, in_fragment: bool) {
        match statement {
            Stmt::Local(local) => self.local(local),
            Stmt::Expr(expr, _) if in_fragment && !chain::is_unread(expr) => {
                self.error(expr, "a fragment has no outputs: return the stream, and write it out in the pipeline");
                self.excuse(expr);
            }
            Stmt::Expr(expr, _) => {
                self.has_output = true;
                let output = self.chain(expr, Place::Output);
                self.outputs.extend(output);
            }
            other => {
                self.error(other, "a pipeline holds only `let`s of streams, and outputs: move this out of `stream!`");
                self.excuse(other);
            }
        }
    }

    fn local(&mut self, local: &Local) {
        let init = local.init.as_ref().filter(|init| init.diverge.is_none());
        if let Some((ways, init)) = routes::ways(&local.pat).zip(init) {
            return self.routes(&ways, &init.expr);
        }
        let (Some((name, ty)), Some(init)) = (name_and_type(&local.pat), init) else {
            if names::words(local).iter().any(|word| word == "route") {
                self.error(&local.pat, format!("each stream of a `route` has a name and a type: {}", routes::USAGE));
                names::words(&local.pat).iter().for_each(|name| self.declare_broken(name));
            } else {
                self.error(local, "a stream is declared as `let name: DStream<Record> = parent.operator(..);`");
            }
            return self.excuse(local);
        };
        if let Some(attribute) = local.attrs.iter().find(|attribute| !attribute.path().is_ident("doc")) {
            self.error(attribute, "a stream takes no attributes");
        }
        let meaning = match ty.map(|ty| (ty, types::argument_of("DStream", ty))) {
            Some((_, Some(item))) => Some(Meaning::Stream(self.stream(name, item, &init.expr))),
            Some((ty, None)) if let Some(types) = types::table(ty) => {
                Some(Meaning::Stream(self.table(name, types, &init.expr)))
            }
            Some((ty, None)) => {
                self.excuse(&init.expr);
                self.refuse(ty, NO_VALUES)
            }
            None if self.is_value(&init.expr) => self.refuse(&init.expr, NO_VALUES),
            None => self.chain(&init.expr, Place::Untyped(name)).map(Meaning::Alias),
        };
        self.declare(name, meaning.unwrap_or(Meaning::Broken));
    }

    fn stream(&mut self, name: &Ident, item: &Type, expr: &Expr) -> usize {
        let errors = self.errors.len();
        let defined = match chain::bare(expr) {
            expr if refreshed::call_of(expr).is_some() => {
                self.excuse(expr);
                self.refuse(name, format!("`refreshed` gives a table: write `let {name}: Table<Key, Row> =`"))
            }
            Expr::Call(call) => self.fragment_call(call).map(|definition| (definition, None)),
            expr => self.chain(expr, Place::Typed).map(|chain| {
                self.fits_its_state(&chain, item);
                let slide = self.slide(&chain);
                (Definition::Chain(chain), slide)
            }),
        };
        if let Some((definition, _)) = &defined {
            self.fits_a_table(name, types::is_ours(item), definition);
        }
        let (definition, slide) = defined.filter(|_| self.errors.len() == errors).unwrap_or((Definition::Broken, None));
        self.add_stream(name, item, definition, slide)
    }

    fn add_stream(&mut self, name: &Ident, item: &Type, definition: Definition, slide: Option<u64>) -> usize {
        self.streams.push(Stream {
            name: name.clone(),
            item: item.clone(),
            definition,
            uses: 0,
            sets_aside: false,
            slide,
        });
        self.streams.len() - 1
    }

    fn fragment_call(&mut self, call: &ExprCall) -> Option<Definition> {
        let (streams, arguments): (Vec<_>, Vec<_>) = call.args.iter().partition(|argument| self.is_stream(argument));
        let (Expr::Path(path), false) = (chain::bare(&call.func), streams.is_empty()) else {
            self.incomplete = true;
            return self
                .refuse(call, "only a fragment is called here, with at least one stream: `fragment(stream, ..)`");
        };
        let streams: Vec<_> = streams.into_iter().map(|stream| self.chain(stream, Place::Argument)).collect();
        let streams = streams.into_iter().collect::<Option<Vec<_>>>()?;
        streams.iter().for_each(|chain| _ = self.slide(chain));
        let passed: Vec<_> = arguments.iter().flat_map(names::words).collect();
        self.parameters.iter_mut().for_each(|parameter| parameter.is_passed_on |= passed.contains(&parameter.name));
        Some(Definition::Fragment { path: path.clone(), streams, arguments: arguments.into_iter().cloned().collect() })
    }

    /// What a stateful step keeps follows from its declared type, so that must have the right shape.
    fn fits_its_state(&mut self, chain: &Chain, item: &Type) {
        let Some(call) = chain.calls.last() else { return };
        let owned =
            "state outlives its batch, so it cannot borrow from it: keep `String` for `&str`, or `Vec` for a slice";
        match (call.operator.kind, types::bare(item)) {
            (Kind::Stateful(Keeps::Lent), Type::Reference(lent)) if !types::borrows(&lent.elem) => {}
            (Kind::Stateful(Keeps::Lent), _) => {
                self.error(item, "`by_ref` lends owned records: declare `&str` or `&Record`")
            }
            (Kind::Stateful(Keeps::ValueByKey), Type::Tuple(pair))
                if pair.elems.len() == 2 && types::borrows(&pair.elems[1]) =>
            {
                self.error(&pair.elems[1], owned);
            }
            (Kind::Stateful(Keeps::Windows { .. }), Type::Tuple(pair))
                if pair.elems.len() == 2 && types::borrows(&pair.elems[1]) =>
            {
                self.error(&pair.elems[1], owned);
            }
            (Kind::Stateful(Keeps::Windows { is_keyed: true }), Type::Tuple(pair))
                if pair.elems.len() != 2 || types::is_primitive(&pair.elems[1]) =>
            {
                self.error(item, "each result comes with its window: declare `(Key, (Window, Value))`");
            }
            (Kind::Stateful(Keeps::Held(Holds::Timers)), _) if types::borrows(&call.types[2]) => {
                self.error(&call.types[2], owned)
            }
            (Kind::Stateful(Keeps::WrittenTypes), _) if types::borrows(&call.types[1]) => {
                self.error(&call.types[1], owned)
            }
            _ => {}
        }
    }

    fn split_result<'a>(&mut self, function: &ItemFn, statements: &mut &'a [Stmt]) -> Option<&'a Expr> {
        let Some((Stmt::Expr(tail, None), rest)) = statements.split_last() else {
            self.incomplete = true;
            return self.refuse(&function.sig.output, "a fragment ends with the stream that it returns, without a `;`");
        };
        *statements = rest;
        Some(tail)
    }

    fn result(&mut self, name: &Ident, item: &Type, tail: Option<&Expr>) {
        let name = self.free_name(name);
        let result = match tail {
            Some(tail) => self.stream(&name, item, tail),
            None => self.add_stream(&name, item, Definition::Broken, None),
        };
        self.streams[result].uses = 1;
    }

    /// A name like `name` whose struct is not taken.
    fn free_name(&self, name: &Ident) -> Ident {
        let mut name = name.clone();
        while self.structs.contains_key(&struct_name(&name)) {
            name = quote::format_ident!("{name}_again");
        }
        name
    }

    fn declare(&mut self, name: &Ident, meaning: Meaning) {
        let is_repeated = self.names.contains_key(name);
        let mut is_broken = matches!(meaning, Meaning::Broken);
        if is_repeated {
            let message =
                format!("`{name}` is already defined: names identify streams and their state, so choose another");
            self.error(name, message);
        } else {
            self.order.push(name.clone());
        }
        if let Meaning::Stream(stream) = meaning {
            if let Some(other) = self.structs.get(&struct_name(name)).filter(|_| !is_repeated) {
                let message =
                    format!("`{name}` and `{other}` would both be the struct `{}`: rename one", struct_name(name));
                self.error(name, message);
            }
            let free = self.free_name(name);
            self.structs.insert(struct_name(&free), name.clone());
            self.streams[stream].name = free;
            is_broken = matches!(self.streams[stream].definition, Definition::Broken);
        }
        self.names.insert(name.clone(), Name { meaning, used: is_broken || is_repeated });
    }

    /// Keeps the uses of a name whose `let` could not be read from being reported too.
    fn declare_broken(&mut self, name: &Ident) {
        self.names.entry(name.clone()).or_insert(Name { meaning: Meaning::Broken, used: true });
    }

    fn everything_leads_somewhere(&mut self) {
        for name in std::mem::take(&mut self.order) {
            let Name { meaning, used: false } = &self.names[&name] else { continue };
            if let Meaning::Alias(chain) = meaning {
                self.loose_ends.push(chain.clone());
            }
            let message = match meaning {
                _ if self.incomplete => continue,
                Meaning::Parameter(at) if self.parameters[*at].role != Role::Sink => continue,
                Meaning::Parameter(_) => {
                    format!("nothing is written to `{name}`: add `stream.write_to({name});`, or remove it")
                }
                Meaning::Stream(at) if self.streams[*at].table().is_some() => {
                    format!("nothing reads the table `{name}`: add `pairs.lookup({name})`, or remove it")
                }
                _ if self.is_fragment => {
                    format!("`{name}` leads nowhere: use it for the fragment's result, or remove it")
                }
                _ => format!("`{name}` leads nowhere: give it an output, such as `{name}.print();`, or remove it"),
            };
            self.error(name, message);
        }
    }
}
