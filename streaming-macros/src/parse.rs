//! Reads the macro's input, which is ordinary Rust syntax.
//!
//! Half-typed code is mended as far as needed to read on, so that the rest is still checked and expanded.

use proc_macro2::{Delimiter, Group, Ident, Punct, Spacing, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, Error, Expr, ItemFn, Signature, Stmt, Token, Visibility};

/// Stands where a name is missing after a `.`. As a macro's name, it holds a closure's body that is not Rust yet.
pub const UNFINISHED: &str = "__unfinished";

/// The name of a macro that holds a statement which could not be read, and whose error has been noted.
pub const UNREAD: &str = "__unread";

/// Cuts tokens into functions, each of which ends with its body.
pub fn functions(tokens: impl Iterator<Item = TokenTree>) -> Vec<Vec<TokenTree>> {
    // `macro_rules!` wraps an `$item` or a `$block` in a group without delimiters.
    let flat = tokens.flat_map(|token| match &token {
        TokenTree::Group(group)
            if group.delimiter() == Delimiter::None
                && group.stream().into_iter().last().is_some_and(|last| is_body(&last)) =>
        {
            group.stream().into_iter().collect()
        }
        _ => vec![token],
    });
    let (mut functions, mut depth) = (vec![Vec::new()], 0_usize);
    for token in flat {
        // Braces between angle brackets are a constant in a type.
        depth = (depth + usize::from(is_punct(&token, '<'))).saturating_sub(usize::from(is_punct(&token, '>')));
        let ends = is_body(&token) && depth == 0;
        functions.last_mut().into_iter().for_each(|function| function.push(token.clone()));
        functions.extend(ends.then(Vec::new));
    }
    functions.retain(|function| !function.is_empty());
    functions
}

/// Reads a function, and adds what had to be mended to `errors`.
pub fn function(tokens: Vec<TokenTree>, errors: &mut Vec<Error>) -> syn::Result<ItemFn> {
    let read = |input: ParseStream| {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse::<Visibility>()?);
        if !input.peek(Token![fn]) && !input.peek2(Token![fn]) {
            return Err(input.error("`stream!` holds only functions: move this out of it"));
        }
        let (signature, body) = (input.parse::<Signature>()?, input.parse::<Group>()?);
        let mut function: ItemFn = syn::parse2(quote!(#(#attributes)* #visibility #signature {}))?;
        function.block.stmts = Block::parse_within
            .parse2(body.stream())
            .or_else(|_| (|input: ParseStream| statements(input, errors)).parse2(mend(body.stream())))?;
        Ok(function)
    };
    read.parse2(tokens.into_iter().collect())
}

/// `tokens` with each unfinished closure's body as it was written, for the compiler to report and an editor to complete.
pub fn unmend(tokens: TokenStream) -> TokenStream {
    let (mut tokens, mut result) = (tokens.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) => result.extend([regroup(&group, unmend(group.stream()))]),
            TokenTree::Ident(name) if name == UNFINISHED && tokens.next_if(|next| is_punct(next, '!')).is_some() => {
                if let Some(TokenTree::Group(body)) = tokens.next() {
                    result.extend(body.stream());
                }
            }
            token => result.extend([token]),
        }
    }
    result
}

fn statements(input: ParseStream, errors: &mut Vec<Error>) -> syn::Result<Vec<Stmt>> {
    let mut statements = Vec::new();
    while !input.is_empty() {
        let mut tokens: Vec<TokenTree> = Vec::new();
        while !input.is_empty() && !input.peek(Token![;]) {
            let is_due = input.peek(Token![let]) || input.peek(Token![#]) || input.peek(syn::Ident);
            if is_due && !tokens.is_empty() && statement(&tokens).is_ok() {
                break;
            }
            tokens.push(input.parse()?);
        }
        let ended = input.parse::<Option<Token![;]>>()?.is_some();
        let Some(last) = tokens.last() else { continue };
        match statement(&tokens) {
            Ok(Stmt::Expr(tail, _)) if !ended && input.is_empty() => statements.push(Stmt::Expr(tail, None)),
            Ok(statement) => {
                if !ended && !matches!(last, TokenTree::Ident(name) if name == UNFINISHED) {
                    errors.push(Error::new(last.span(), "expected `;` after this"));
                }
                statements.push(statement);
            }
            Err(error) => {
                errors.push(error);
                // A `let` still declares its name and its type.
                let value = tokens.iter().position(|token| is_punct(token, '=')).map_or(0, |at| at + 1);
                let unread = |(head, rest): (&[TokenTree], &[TokenTree])| {
                    let name = Ident::new(UNREAD, Span::call_site());
                    syn::parse2(quote!(#(#head)* (#name!(#(#rest)*));))
                };
                statements.push(unread(tokens.split_at(value)).or_else(|_| unread(tokens.split_at(0)))?);
            }
        }
    }
    Ok(statements)
}

fn statement(tokens: &[TokenTree]) -> syn::Result<Stmt> {
    let end = tokens.last().map_or_else(Span::call_site, TokenTree::span);
    syn::parse2(quote_spanned!(end=> #(#tokens)*;))
}

/// Puts a name after each `.` that lacks one, and mends the arguments of calls.
fn mend(tokens: TokenStream) -> TokenStream {
    let (mut tokens, mut result, mut in_range) = (tokens.into_iter().peekable(), TokenStream::new(), false);
    while let Some(token) = tokens.next() {
        let is_dot = matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.');
        let is_joint = matches!(&token, TokenTree::Punct(dot) if dot.spacing() == Spacing::Joint);
        let starts_range = is_dot && is_joint && tokens.peek().is_some_and(|next| is_punct(next, '.'));
        let is_named = matches!(tokens.peek(), Some(TokenTree::Ident(name)) if name != "let")
            || matches!(tokens.peek(), Some(TokenTree::Literal(_)));
        match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => {
                result.extend([regroup(group, mend_arguments(group.stream()))]);
            }
            _ if is_dot && !starts_range && !in_range && !is_named => {
                let (mut dot, name) = (Punct::new('.', Spacing::Alone), Ident::new(UNFINISHED, token.span()));
                dot.set_span(token.span());
                result.extend(quote!(#dot #name));
            }
            _ => result.extend([token]),
        }
        in_range = starts_range;
    }
    result
}

fn mend_arguments(arguments: TokenStream) -> TokenStream {
    let are_sound = |tokens: TokenStream| Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens).is_ok();
    if are_sound(arguments.clone()) {
        return arguments;
    }
    let tokens: Vec<_> = arguments.into_iter().collect();
    let (mut rest, mut result) = (tokens.as_slice(), TokenStream::new());
    while let [first, ..] = rest {
        let is_closure = is_punct(first, '|') || matches!(first, TokenTree::Ident(word) if word == "move");
        let mut bars = rest.iter().enumerate().filter(|(_, token)| is_punct(token, '|'));
        let (head, after) = rest.split_at(bars.nth(1).filter(|_| is_closure).map_or(0, |(at, _)| at + 1));
        let (body, after) = after.split_at(after.iter().position(|token| is_punct(token, ',')).unwrap_or(after.len()));
        let (comma, after) = after.split_at(after.len().min(1));
        let (whole, name) = (quote!(#(#head)* #(#body)*), Ident::new(UNFINISHED, Span::call_site()));
        result.extend(match head {
            [] => mend(whole),
            _ if are_sound(whole.clone()) => whole,
            _ => quote_spanned!(body.last().unwrap_or(first).span()=> #(#head)* #name!(#(#body)*)),
        });
        result.extend(comma.iter().cloned());
        rest = after;
    }
    result
}

fn regroup(group: &Group, tokens: TokenStream) -> TokenTree {
    let mut new = Group::new(group.delimiter(), tokens);
    new.set_span(group.span());
    new.into()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_body(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}
