//! The `stream!` macro. Use it through `streaming-core`, which documents it.
//!
//! Each function goes through three stages: [`parse`] reads it, [`check`] turns it into a valid [`model`] or finds all
//! its mistakes, and [`expand`] writes the code. Types are left to the compiler.

mod check;
mod duration;
mod expand;
mod model;
mod operators;
mod parse;
mod types;

use proc_macro2::TokenStream;

/// Takes the path of `streaming-core`, a semicolon, and the user's functions.
#[proc_macro]
pub fn stream(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    run(input.into()).into()
}

fn run(input: TokenStream) -> TokenStream {
    let parse::Input { core, functions } = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let expand = |function: &syn::ItemFn| match check::check(function) {
        Ok(pipeline) => expand::expand(&core, &pipeline),
        Err(errors) => expand::fallback(&core, function, errors),
    };
    functions.iter().map(expand).collect()
}
