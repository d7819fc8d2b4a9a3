//! Reads the macro's input, which is ordinary Rust syntax.

use proc_macro2::TokenTree;
use syn::parse::{Parse, ParseStream};
use syn::{ItemFn, Token};

pub struct Input {
    /// `$crate`, so that the dependency may have any name.
    pub core: TokenTree,
    pub functions: Vec<ItemFn>,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let core = input.parse()?;
        input.parse::<Token![;]>()?;
        let mut functions = vec![input.parse()?];
        while !input.is_empty() {
            functions.push(input.parse()?);
        }
        Ok(Self { core, functions })
    }
}
