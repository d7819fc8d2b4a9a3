//! A chain of operators, as one statement each, so that a type error is reported where it arises.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprClosure, Ident, ReturnType, Stmt, Type};

use super::{Writer, local, located, numbered};
use crate::model::{Call, Chain, Given, Role};
use crate::operators::{Argument, Keeps, Kind};
use crate::types;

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
        let rdd = local("rdd");
        let root = numbered("parent", parents.next().unwrap_or_default());
        let mut statements = quote!(let #rdd = #root;);
        for (at, call) in chain.calls.iter().enumerate() {
            let ending = if at + 1 == chain.calls.len() { ending } else { Ending::anonymous(ending.name) };
            let call = self.call(call, ending, parents);
            statements.extend(quote!(let #rdd = #call;));
        }
        let span = chain.calls.last().map_or(chain.root.written.span(), |call| call.name.span());
        let result = match ending.item {
            Some(item) => self.declared(&self.item_type(item, ending.sets_aside), &located(&rdd, span)),
            None => located(&rdd, span).into_token_stream(),
        };
        quote!({ #statements #result })
    }

    pub(super) fn declared(&self, item: &TokenStream, rdd: &Ident) -> TokenStream {
        let span = rdd.span();
        let core = self.core_at(span);
        quote_spanned!(span=> #core::__private::declared::<#item, _>(#rdd))
    }

    /// A stream's records in this batch.
    pub(super) fn item_type(&self, item: &Type, sets_aside: bool) -> TokenStream {
        let (core, item) = (self.core, types::living(item, "'b"));
        if sets_aside { quote!(#core::__private::Tried<#item>) } else { quote!(#item) }
    }

    fn call(&self, call: &Call, ending: Ending<'_>, parents: &mut impl Iterator<Item = usize>) -> TokenStream {
        let span = call.name.span();
        let core = self.core_at(span);
        let [rdd, tick, state, time, target, jobs] =
            ["rdd", "tick", "state", "time", "target", "jobs"].map(|name| located(&local(name), span));
        let mut arguments = Vec::new();
        for (kind, given) in &call.arguments {
            arguments.extend(match (kind, given) {
                (Argument::Function, Given::Expr(function)) => Some(self.function(call, function)),
                (Argument::Count | Argument::Value, Given::Expr(value)) => Some(value.to_token_stream()),
                (_, Given::Stream(other)) => {
                    let (name, other) = (
                        located(&local("other"), other.root.written.span()),
                        self.nested_chain(other, Ending::anonymous(ending.name), parents),
                    );
                    Some(quote!({ let #name = #other; #name }))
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
        let method = &call.name;
        let (function, before) = match call.operator.kind {
            Kind::Rdd if call.modifier("skip_bad_records").is_some() => (private("_skipping"), quote!(#tick, #stream,)),
            Kind::Rdd if ending.sets_aside => (private("_keeping"), quote!(#tick, #stream,)),
            Kind::Rdd => {
                // Knowing what `map` must give puts a mismatch inside the user's closure.
                let item = ending.item.filter(|_| name == "map").map(|item| types::living(item, "'b")).into_iter();
                (quote_spanned!(span=> #core::rdd::Transformations::#method #(::<#item>)*), quote!())
            }
            Kind::Keyed => (quote_spanned!(span=> #core::rdd::KeyedTransformations::#method), quote!()),
            Kind::Stateful(keeps) => {
                if matches!(keeps, Keeps::ValueByKey | Keeps::WrittenTypes) {
                    let initial = call.expr(Argument::Value);
                    arguments.push(initial.map_or(
                        quote!(::core::iter::empty),
                        |initial| quote_spanned!(initial.span()=> move || #initial),
                    ));
                }
                let borrowed = ending.item.is_some_and(|item| self.reduces_borrowed_values(keeps, item));
                (private(if borrowed { "_borrowed" } else { timed }), quote!(#tick, #state,))
            }
            Kind::Output if name == "write_to" => (private(""), quote!(#target, #jobs)),
            Kind::Output if name == "print" => {
                arguments.resize(1, quote!(10_usize));
                (private(""), quote!(#time,))
            }
            Kind::Output if call.is_timed() => (private(timed), quote!(#time,)),
            _ if call.is_timed() => (private(timed), quote!(#tick,)),
            _ => (private(""), quote!()),
        };
        let prelude = self.prelude(call, ending);
        let call = quote_spanned!(span=> #function(#rdd, #before #(#arguments),*));
        if prelude.is_empty() { call } else { quote!({ #prelude #call }) }
    }

    /// What comes before a call: the check of an inverse function or of a sink's type, or the `mut` parameters.
    fn prelude(&self, call: &Call, ending: Ending<'_>) -> TokenStream {
        let core = self.core;
        if let (Some(inverse), Some(item), Kind::Stateful(keeps)) =
            (call.expr(Argument::Inverse), ending.item, call.operator.kind)
        {
            let value = types::living(&self.key_and_value(keeps, item).1, "'b");
            quote!(#core::__private::inverse::<#value>(#inverse);)
        } else if let Some(&Given::Sink(at)) = call.argument(Argument::Sink) {
            let rdd = located(&local("rdd"), call.name.span());
            let checked = self.declared(&self.item_type(&self.pipeline.parameters[at].ty, false), &rdd);
            quote!(let #rdd = #checked;)
        } else if call.operator.name == "foreach_rdd" {
            let lend = |(at, parameter): (usize, &crate::model::Parameter)| {
                let (name, place) = (&parameter.name, Self::place(at, parameter));
                quote!(let #name = &mut #place; let _ = &#name;)
            };
            self.parameters(Role::Mutable).map(lend).collect()
        } else {
            TokenStream::new()
        }
    }

    fn function(&self, call: &Call, function: &Expr) -> TokenStream {
        let Expr::Closure(closure) = function else { return function.to_token_stream() };
        let mut closure = closure.clone();
        let span = closure.inputs_begin.span();
        if call.operator.name != "foreach_rdd" {
            // What it captures are references that last for the batch, while `compute` returns before that.
            closure.capture = Some(syn::Token![move](span));
        }
        let result = match (call.operator.kind, call.operator.name) {
            (Kind::Output, _) => quote!(()),
            (_, "try_map") => quote!(_),
            _ => return closure.into_token_stream(),
        };
        if matches!(closure.output, ReturnType::Default)
            && leaves_its_error_type_open(&mut closure, call.operator.kind == Kind::Output)
        {
            let (core, body) = (self.core, &closure.body);
            let body = if let Expr::Block(_) = **body { quote!(#body) } else { quote!({ #body }) };
            let ExprClosure { capture, inputs_begin, inputs, inputs_end, .. } = &closure;
            return quote!(#capture #inputs_begin #inputs #inputs_end -> ::core::result::Result<#result, #core::BoxError> #body);
        }
        closure.into_token_stream()
    }
}

/// Whether a closure ends in `Ok(..)` and uses `?`, or uses nothing else that could tell its error type.
fn leaves_its_error_type_open(closure: &mut ExprClosure, is_output: bool) -> bool {
    #[derive(Default)]
    struct Fails {
        tries: bool,
        returns: bool,
    }

    impl VisitMut for Fails {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            self.tries |= matches!(expr, Expr::Try(_));
            self.returns |= matches!(expr, Expr::Return(_));
            if !matches!(expr, Expr::Closure(_) | Expr::Async(_)) {
                syn::visit_mut::visit_expr_mut(self, expr);
            }
        }
    }

    fn ends_in_ok(expr: &Expr) -> bool {
        match expr {
            Expr::Block(block) => matches!(block.block.stmts.last(), Some(Stmt::Expr(last, None)) if ends_in_ok(last)),
            Expr::Call(call) => matches!(&*call.func, Expr::Path(path) if path.path.is_ident("Ok")),
            _ => false,
        }
    }

    let mut fails = Fails::default();
    fails.visit_expr_mut(&mut closure.body);
    (fails.tries && is_output) || (ends_in_ok(&closure.body) && (fails.tries || !fails.returns))
}
