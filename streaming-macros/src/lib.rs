//! The `stream!` macro. Use it through `streaming-core`, which documents it.
//!
//! Each function goes through three stages: [`parse`] reads it, [`check`] finds all its mistakes and makes a [`model`] of
//! what is sound, and [`expand`] writes the code for that. Types are left to the compiler.

mod check;
mod duration;
mod expand;
mod model;
mod operators;
mod parse;
#[cfg(test)]
mod tests;
mod types;

use proc_macro2::{TokenStream, TokenTree};

/// Takes the path of `streaming-core`, a semicolon, and the user's functions.
#[proc_macro]
pub fn stream(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    run(input.into()).into()
}

fn run(input: TokenStream) -> TokenStream {
    let mut tokens = input.into_iter();
    let Some(core) = tokens.next() else { return TokenStream::new() };
    parse::functions(tokens.skip(1)).into_iter().map(|tokens| function(&core, tokens)).collect()
}

fn function(core: &TokenTree, tokens: Vec<TokenTree>) -> TokenStream {
    let mut errors = Vec::new();
    let function = match parse::function(tokens, &mut errors) {
        Ok(function) => function,
        Err(error) => return error.into_compile_error(),
    };
    let check::Checked { pipeline, errors: mistakes, unknown_operators } = check::check(&function);
    let code = match pipeline {
        Some(pipeline) => parse::unmend(expand::expand(core, &pipeline)),
        None => expand::fallback(core, &function, mistakes.first()),
    };
    // An editor completes by expanding twice, with and without a word at the cursor. The two must agree up to that
    // word, so the errors, which differ, come last.
    let errors = errors.into_iter().chain(mistakes).map(syn::Error::into_compile_error);
    [expand::completions(&unknown_operators), code].into_iter().chain(errors).collect()
}
