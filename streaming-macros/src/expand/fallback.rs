//! What stands in for code with mistakes, so that its users add no errors of their own and an editor can complete it.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{Error, FnArg, Ident, ItemFn, Pat};

use super::unit_structs;
use crate::check::{declared_name, result_type};
use crate::model::struct_name;
use crate::operators::OPERATORS;
use crate::types;

/// The items of a function whose signature is wrong. They take any arguments.
pub fn fallback(core: &TokenTree, function: &ItemFn, error: Option<&Error>) -> TokenStream {
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let inputs: Vec<_> = function.sig.inputs.iter().filter_map(input_name).collect();
    if result_type(function).is_some() {
        // A type with an error in it fits everywhere, and the compiler shows the same error only once.
        let item = error.map(Error::to_compile_error);
        return quote! {
            #[allow(warnings)]
            #visibility struct #name<'pipeline>(&'pipeline ());

            #[allow(warnings)]
            impl #name<'_> {
                pub const fn slide(_: &[#core::__private::Slide], _: &[#core::__private::Slide]) -> #core::__private::Slide {
                    #core::__private::Slide::UNKNOWN
                }

                pub const fn timing(_: &[#core::__private::Timing]) -> #core::__private::Timing {
                    #core::__private::Timing::UNKNOWN
                }

                pub fn new(_: &mut #core::Plan, _: impl ::core::marker::Sized, _: impl ::core::marker::Sized) -> (Self, #core::__private::StreamId) {
                    loop {}
                }

                pub fn visit(&mut self, _: &mut impl #core::__private::Visitor) -> #core::Result<()> {
                    loop {}
                }

                pub fn compute(
                    &mut self,
                    _: &#core::Tick,
                    _: impl ::core::marker::Sized,
                ) -> (::core::option::Option<impl #core::rdd::Rdd<Item = [(); #item]>>, impl ::core::ops::FnOnce()) {
                    (#core::__private::unbuilt(), || ())
                }
            }
        };
    }
    let mut streams: Vec<_> = inputs.into_iter().chain(function.block.stmts.iter().filter_map(declared_name)).collect();
    streams.sort_by_key(|stream| struct_name(stream));
    streams.dedup_by_key(|stream| struct_name(stream));
    let (structs, parameters) =
        (unit_structs(streams.into_iter()), function.sig.inputs.iter().map(|_| quote!(_: impl ::core::marker::Sized)));
    quote! {
        #[allow(warnings)]
        #visibility mod #name { #structs }

        #[allow(warnings)]
        #visibility fn #name(#(#parameters),*) -> impl #core::Graph {
            (loop {}) as #core::__private::Unbuilt
        }
    }
}

fn input_name(parameter: &FnArg) -> Option<&Ident> {
    let FnArg::Typed(typed) = parameter else { return None };
    let Pat::Ident(pattern) = &*typed.pat else { return None };
    types::argument_of("DStream", &typed.ty).map(|_| &pattern.ident)
}

/// For an editor alone: each unknown operator, after a value that has a method for every known one.
pub fn completions(unknown: &[Ident]) -> TokenStream {
    if unknown.is_empty() {
        return TokenStream::new();
    }
    let methods = OPERATORS.iter().map(|operator| {
        let (name, doc) = (format_ident!("{}", operator.name), format!("`.{}({})`", operator.name, operator.usage));
        let form = operator.forms.first().copied().unwrap_or_default();
        let parameters = form.iter().map(|kind| format_ident!("{}", format!("{kind:?}").to_lowercase()));
        quote!(#[doc = #doc] fn #name(self, #(#parameters: impl Sized),*) -> Self { self })
    });
    quote! {
        #[allow(unexpected_cfgs)]
        const _: () = {
            #[cfg(rust_analyzer)]
            fn operators() {
                struct DStream;
                impl DStream { #(#methods)* }
                #(DStream.#unknown;)*
            }
        };
    }
}
