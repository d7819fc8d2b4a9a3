//! The user's closures, with what the compiler could not infer for them.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, Macro, ReturnType, Stmt};

use super::Writer;
use crate::model::Call;
use crate::operators::Kind;

impl Writer<'_> {
    pub(super) fn function(&self, call: &Call, function: &Expr) -> TokenStream {
        let Expr::Closure(closure) = function else { return function.to_token_stream() };
        let mut closure = closure.clone();
        if call.operator.name != "foreach_rdd" {
            // What it captures are references that last for the batch, while `compute` returns before that.
            closure.capture = Some(syn::Token![move](closure.inputs_begin.span()));
        }
        if let (Expr::Async(future), None, "map_async") = (&*closure.body, closure.asyncness, call.operator.name) {
            // As an async closure it can be given a result type, and it moves what it uses.
            let block = &future.block;
            (closure.asyncness, *closure.body) = (Some(future.async_token), syn::parse_quote!(#block));
        }
        let Some(result) = self.open_result(call, &mut closure) else { return closure.into_token_stream() };
        let ExprClosure { asyncness, capture, inputs_begin, inputs, inputs_end, body, .. } = &closure;
        let body = if let Expr::Block(_) = **body { quote!(#body) } else { quote!({ #body }) };
        quote!(#asyncness #capture #inputs_begin #inputs #inputs_end -> #result #body)
    }

    /// The result of a closure that does not tell it: one that only panics, or has nothing to tell its error type by.
    fn open_result(&self, call: &Call, closure: &mut ExprClosure) -> Option<TokenStream> {
        let (core, is_output) = (self.core, call.operator.kind == Kind::Output);
        let is_fallible = matches!(call.operator.name, "try_map" | "refreshed") || closure.asyncness.is_some();
        if !matches!(closure.output, ReturnType::Default) || !(is_output || is_fallible) {
            return None;
        }
        let mut exits = Exits::default();
        exits.visit_expr_mut(&mut closure.body);
        let value = if is_output { quote!(()) } else { quote!(_) };
        let fallible = quote!(::core::result::Result<#value, #core::BoxError>);
        match end_of(&closure.body) {
            _ if exits.tries && is_output => Some(fallible),
            End::Ok if exits.tries || !exits.returns => Some(fallible),
            End::NoValue if is_output && !exits.returns => Some(value),
            _ => None,
        }
    }
}

/// The ways in which a closure leaves early.
#[derive(Default)]
struct Exits {
    tries: bool,
    returns: bool,
}

impl VisitMut for Exits {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.tries |= matches!(expr, Expr::Try(_));
        self.returns |= matches!(expr, Expr::Return(_));
        if !matches!(expr, Expr::Closure(_) | Expr::Async(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
    }
}

enum End {
    Ok,
    /// A panic, or a statement.
    NoValue,
    Other,
}

fn end_of(expr: &Expr) -> End {
    let panics =
        |call: &Macro| ["panic", "todo", "unimplemented", "unreachable"].iter().any(|name| call.path.is_ident(name));
    match expr {
        Expr::Block(block) => match block.block.stmts.last() {
            Some(Stmt::Expr(last, None)) => end_of(last),
            Some(Stmt::Expr(_, Some(_))) => End::NoValue,
            Some(Stmt::Macro(last)) if panics(&last.mac) => End::NoValue,
            _ => End::Other,
        },
        Expr::Call(call) if matches!(&*call.func, Expr::Path(path) if path.path.is_ident("Ok")) => End::Ok,
        Expr::Macro(call) if panics(&call.mac) => End::NoValue,
        _ => End::Other,
    }
}
