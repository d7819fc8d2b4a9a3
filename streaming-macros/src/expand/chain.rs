//! A chain of operators, as one statement each, so that a type error is reported where it arises.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::{Writer, located, numbered, ours};
use crate::model::{Call, Chain, Given, Role, Root, View};
use crate::operators::{Argument, Holds, Keeps, Kind};
use crate::types;

/// After so many operators, a chain's type is sealed, which spares the compiler work at each later step.
const STRETCH: usize = 8;

/// What a chain's last operator may need to know of the stream that it ends.
#[derive(Clone, Copy)]
pub struct Ending<'a> {
    /// The name that failures are reported under.
    pub name: &'a str,
    pub item: Option<&'a Type>,
    pub sets_aside: bool,
}

impl<'a> Ending<'a> {
    pub fn anonymous(name: &'a str) -> Self {
        Self { name, item: None, sets_aside: false }
    }
}

/// The locals that hold the RDDs of a chain's roots.
pub fn parents(chain: &Chain) -> Vec<Ident> {
    (0..chain.roots().len()).map(|at| numbered("parent", at)).collect()
}

/// The span of the code after `calls`: that of the last which asks something of its records, and so may be refused.
pub fn span_after(root: &Root, calls: &[Call]) -> Span {
    let is_demanding = |call: &&Call| {
        call.operator.starts_stage || call.operator.kind == Kind::Keyed || call.streams().next().is_some()
    };
    ours(calls.iter().rfind(is_demanding).or(calls.first()).map_or(&root.written, |call| &call.name).span())
}

/// The local `rdd`, with its records checked against `item`. A mismatch is underlined at `written`.
pub fn declared(item: &TokenStream, span: Span, written: Span) -> TokenStream {
    // Inside a closure, the check leaves no bound on the RDD.
    let check = quote_spanned!(ours(written)=> |record| __core::__private::Declared::<#item>::declared(record));
    quote_spanned!(span=> __core::__private::declared(rdd, #check))
}

impl Writer<'_> {
    /// The chain as an expression on the locals of [`parents`].
    pub(super) fn chain(&self, chain: &Chain, ending: Ending<'_>) -> TokenStream {
        self.nested_chain(chain, ending, &mut (0..))
    }

    fn nested_chain(
        &self,
        chain: &Chain,
        ending: Ending<'_>,
        parents: &mut impl Iterator<Item = usize>,
    ) -> TokenStream {
        let (root, mut span) = (numbered("parent", parents.next().unwrap_or_default()), span_after(&chain.root, &[]));
        let item = self.root_item(&chain.root);
        let mut statements = quote_spanned!(span=> let rdd = __core::__private::records_of::<#item>(#root););
        for (at, call) in chain.calls.iter().enumerate() {
            let ending = if at + 1 == chain.calls.len() { ending } else { Ending::anonymous(ending.name) };
            span = span_after(&chain.root, &chain.calls[..=at]);
            let call = self.call(call, span, ending, parents);
            statements.extend(quote_spanned!(span=> let rdd = #call;));
            if (at + 1).is_multiple_of(STRETCH) && at + 1 < chain.calls.len() {
                let sealed = quote_spanned!(span=> __core::__private::sealed(rdd, || ::core::option::Option::None));
                statements.extend(quote_spanned!(span=> let rdd = #sealed;));
            }
        }
        let written = chain.calls.last().map_or(&chain.root.written, |call| &call.name).span();
        let result = match ending.item {
            Some(item) => declared(&self.item_type(item, ending.sets_aside), span, written),
            None => quote_spanned!(span=> rdd),
        };
        quote_spanned!(span=> { #statements #result })
    }

    fn root_item(&self, root: &Root) -> TokenStream {
        let (core, stream) = (self.core, &self.pipeline.streams[root.stream]);
        match root.view {
            View::Records | View::Late => self.item_type(&stream.item, false),
            View::DeadLetters => quote!(#core::DeadLetter),
            View::Snapshots => {
                let types = stream.last_call().into_iter().flat_map(|call| &call.types);
                let types = types.map(|ty| self.item_type(ty, false));
                quote!((#(#types),*))
            }
        }
    }

    /// A stream's records in this batch.
    pub(super) fn item_type(&self, item: &Type, sets_aside: bool) -> TokenStream {
        let (core, item) = (self.core, types::living(item, "'batch"));
        if sets_aside { quote!(#core::__private::Tried<#item>) } else { quote!(#item) }
    }

    fn call(
        &self,
        call: &Call,
        span: Span,
        ending: Ending<'_>,
        parents: &mut impl Iterator<Item = usize>,
    ) -> TokenStream {
        let [core, rdd, tick, state, target, jobs] =
            ["__core", "rdd", "tick", "state", "target", "jobs"].map(|name| Ident::new(name, span));
        let mut arguments = Vec::new();
        for (kind, given) in &call.arguments {
            arguments.extend(match (kind, given) {
                (Argument::Function, Given::Expr(function)) => Some(self.function(call, function)),
                (Argument::Count | Argument::Value, Given::Expr(value)) => Some(value.to_token_stream()),
                (_, Given::Stream(other)) => {
                    let other = self.nested_chain(other, Ending::anonymous(ending.name), parents);
                    Some(quote_spanned!(span=> { let other = #other; other }))
                }
                _ => None,
            });
        }

        let (name, stream) = (call.operator.name, ending.name);
        let private = |suffix: &str| {
            let name = format_ident!("{name}{suffix}", span = span);
            quote_spanned!(span=> #core::__private::#name)
        };
        let timed = if call.is_timed() { "_timed" } else { "" };
        let method = Ident::new(name, span);
        let (function, before) = match call.operator.kind {
            Kind::Lifted if name == "lookup" && !call.operator.starts_stage => {
                (quote_spanned!(span=> #core::__private::refreshed::lookup), quote!())
            }
            Kind::Rdd if call.modifier("skip_bad_records").is_some() => (private("_skipping"), quote!(#tick, #stream,)),
            Kind::Rdd if ending.sets_aside => (private("_keeping"), quote!(#tick, #stream,)),
            Kind::Rdd => {
                // Knowing what `map` must give puts a mismatch inside the user's closure.
                let item = ending.item.filter(|_| name == "map").map(|item| types::living(item, "'batch")).into_iter();
                (quote_spanned!(span=> #core::rdd::Transformations::#method #(::<#item>)*), quote!())
            }
            Kind::Keyed => (quote_spanned!(span=> #core::rdd::KeyedTransformations::#method), quote!()),
            Kind::Stateful(Keeps::Answers) => {
                let aside = if ending.sets_aside { "_keeping" } else { "" };
                let function = private(call.modifier("skip_bad_records").map_or(aside, |_| "_skipping"));
                let item = ending.item.map(|item| self.item_type(item, false)).into_iter();
                (quote_spanned!(span=> #function #(::<_, #item, _>)*), quote!(#tick, #state,))
            }
            Kind::Stateful(Keeps::Held(Holds::Timers)) => {
                let types = call.types.iter().chain(ending.item).map(|ty| self.item_type(ty, false));
                let function = private("");
                (quote_spanned!(span=> #function::<#(#types),*>), quote!(#tick, #state,))
            }
            Kind::Stateful(keeps) => {
                if matches!(keeps, Keeps::ValueByKey | Keeps::WrittenTypes) {
                    let initial = call.expr(Argument::Value);
                    arguments.push(initial.map_or(
                        quote!(::core::iter::empty),
                        |initial| quote_spanned!(initial.span()=> move || #initial),
                    ));
                }
                let borrowed = ending.item.is_some_and(|item| self.reduces_borrowed_values(keeps, item));
                let function = private(if borrowed { "_borrowed" } else { timed });
                // A closure that only ever gives `None` does not tell its records' type.
                let item = ending.item.filter(|_| keeps == Keeps::WrittenTypes).map(|item| self.item_type(item, false));
                let item = item.into_iter();
                (quote_spanned!(span=> #function #(::<_, _, _, #item, _>)*), quote!(#tick, #state,))
            }
            Kind::Output if name == "write_to" => (private(""), quote!(#target, #jobs)),
            Kind::Output if name == "print" => {
                arguments.resize(1, quote!(10_usize));
                (private(""), quote!(#tick,))
            }
            _ => (private(timed), quote!(#tick,)),
        };
        let prelude = self.prelude(call, span, ending);
        // A half-typed argument is reported at the token after it.
        let arguments = arguments.into_iter().map(|argument| {
            let end = argument.clone().into_iter().last().map_or(span, |last| last.span());
            quote_spanned!(end=> #argument,)
        });
        let call = quote_spanned!(span=> #function(#rdd, #before #(#arguments)*));
        if prelude.is_empty() { call } else { quote_spanned!(span=> { #prelude #call }) }
    }

    /// What comes before a call: the check of an inverse function, a written key or a sink's type, or the `mut` parameters.
    fn prelude(&self, call: &Call, span: Span, ending: Ending<'_>) -> TokenStream {
        let core = self.core;
        if let (Some(inverse), Some(item), Kind::Stateful(keeps)) =
            (call.expr(Argument::Inverse), ending.item, call.operator.kind)
        {
            let value = types::living(&self.key_and_value(keeps, item).1, "'batch");
            quote!(#core::__private::inverse::<#value>(#inverse);)
        } else if let Some(key) = call.types.first() {
            let key = self.item_type(key, false);
            quote_spanned! {span=>
                let rdd = __core::__private::declared(rdd, |record| {
                    let (key, value) = __core::rdd::Pair::split(record);
                    (__core::__private::WrittenKey::<#key>::written(key), value)
                });
            }
        } else if let Some(&Given::Sink(at)) = call.argument(Argument::Sink) {
            let checked = declared(&self.item_type(&self.pipeline.parameters[at].ty, false), span, call.name.span());
            quote_spanned!(span=> let rdd = #checked;)
        } else if call.operator.name == "foreach_rdd" {
            let lend = |(at, parameter): (usize, &crate::model::Parameter)| {
                let (name, place) = (&parameter.name, Self::place(at, parameter));
                let name = located(name, name.span().located_at(call.name.span()));
                quote_spanned!(ours(call.name.span())=> let #name = &mut #place; let _ = &#name;)
            };
            self.parameters(Role::Mutable).map(lend).collect()
        } else {
            TokenStream::new()
        }
    }
}
