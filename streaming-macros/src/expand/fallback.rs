//! What stands in for a function with mistakes, so that the code that uses it adds no errors of its own.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Error, FnArg, ItemFn, Pat};

use super::unit_structs;
use crate::check::declared_name;
use crate::model::struct_name;
use crate::types;

pub fn fallback(core: &TokenTree, function: &ItemFn, errors: Vec<Error>) -> TokenStream {
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let errors = errors.into_iter().map(Error::into_compile_error);
    let inputs = function.sig.inputs.iter().filter_map(|parameter| {
        let FnArg::Typed(typed) = parameter else { return None };
        let Pat::Ident(pattern) = &*typed.pat else { return None };
        types::argument_of("DStream", &typed.ty).map(|_| &pattern.ident)
    });
    let mut streams: Vec<_> = inputs.chain(function.block.stmts.iter().filter_map(declared_name)).collect();
    streams.sort_by_key(|stream| struct_name(stream));
    streams.dedup_by_key(|stream| struct_name(stream));
    let structs = unit_structs(streams.into_iter());
    let parameters = function.sig.inputs.iter().map(|_| quote!(_: impl ::core::marker::Sized));
    quote! {
        #(#errors)*

        #[allow(dead_code, missing_docs)]
        #visibility mod #name { #structs }

        #[allow(dead_code, missing_docs)]
        #visibility fn #name(#(#parameters),*) -> #core::__private::Unbuilt {
            loop {}
        }
    }
}
