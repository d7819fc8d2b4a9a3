//! Writes the code for a checked pipeline. It is only wiring: every algorithm is in the core.
//!
//! Three lifetimes appear in it, and so in the compiler's messages: records borrow for `'batch`, parameters for
//! `'pipeline`, and `'any` stands for every batch in the bounds of sources and sinks. A lifetime inside a parameter's
//! type is named after it, as `'table_1`.

mod calls;
mod chain;
mod closure;
mod compute;
mod event_time;
mod fallback;
mod fragment;
mod graph;
mod holding;
mod readable;
mod slides;
mod state;
mod streams;
mod timing;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Lifetime, Type};

pub use self::fallback::{completions, fallback};
use crate::duration::Duration;
use crate::model::{Form, Parameter, Pipeline, Role, Stream, struct_name};
use crate::types;

pub fn expand(core: &TokenTree, pipeline: &Pipeline) -> TokenStream {
    let writer = Writer { core, pipeline };
    let code = match &pipeline.form {
        Form::Whole { interval } => writer.graph(interval),
        Form::Fragment => writer.fragment(),
    };
    [writer.hidden_lifetimes(), code].into_iter().collect()
}

struct Writer<'a> {
    core: &'a TokenTree,
    pipeline: &'a Pipeline,
}

/// A local of ours, which no user's code can see or shadow.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The local or field of ours that holds something for the stream, parameter or output at a place.
fn numbered(name: &str, at: usize) -> Ident {
    local(&format!("{name}_{at}"))
}

/// The span of our code that stands for what the user wrote at `span`.
///
/// The compiler repeats an RDD's unmet bound wherever that RDD is used, unless the place is the same. So all code that
/// an RDD passes through has one such span, down to the last token.
fn ours(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// One of our locals, at a span from [`ours`].
fn located(ident: &Ident, span: Span) -> Ident {
    let mut ident = ident.clone();
    ident.set_span(span);
    ident
}

fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

/// A module's content: a unit struct for each stream.
fn unit_structs<'a>(streams: impl Iterator<Item = &'a Ident>) -> TokenStream {
    let unit_struct = |stream| {
        let (name, doc) = (struct_name(stream), format!("The stream `{stream}`."));
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            pub struct #name;
        }
    };
    streams.map(unit_struct).collect()
}

impl Writer<'_> {
    /// The module that holds the streams' structs. A fragment's name is taken by its own struct.
    fn module(&self) -> Ident {
        if let Form::Fragment = self.pipeline.form { format_ident!("__streams") } else { self.pipeline.name.clone() }
    }

    /// The core's path, underlined where the user wrote `span`. Code from [`ours`] says `__core`, which can have its span.
    fn core_at(&self, span: Span) -> TokenTree {
        let mut core = self.core.clone();
        core.set_span(core.span().located_at(span));
        core
    }

    fn duration(&self, duration: &Duration) -> TokenStream {
        let (core, written) = (self.core, &duration.written);
        duration
            .millis
            .map_or_else(|| quote!(#written), |millis| quote!(#core::__private::Duration::from_millis(#millis)))
    }

    fn parameters(&self, role: Role) -> impl Iterator<Item = (usize, &Parameter)> {
        self.pipeline.parameters.iter().enumerate().filter(move |(_, parameter)| parameter.role == role)
    }

    /// The parameters that are neither inputs nor sinks.
    fn values(&self) -> impl Iterator<Item = (usize, &Parameter)> {
        let parameters = self.pipeline.parameters.iter().enumerate();
        parameters.filter(|(_, parameter)| matches!(parameter.role, Role::Shared | Role::Mutable))
    }

    /// Each written type in an `impl`'s header, the one place where the compiler answers `Click` with `Click<'_>`.
    fn hidden_lifetimes(&self) -> TokenStream {
        let Pipeline { attributes, parameters, streams, .. } = self.pipeline;
        let others = parameters.iter().filter(|it| !matches!(it.role, Role::Input(_))).map(|it| &it.ty);
        let items = streams.iter().filter(|stream| !types::is_ours(&stream.item)).map(|stream| &stream.item);
        let written = items.chain(streams.iter().filter_map(Stream::table).flatten()).chain(others);
        let written = written.filter(|ty| !matches!(types::bare(ty), Type::ImplTrait(_)));
        let (places, types): (Vec<_>, Vec<_>) = written.map(|ty| types::living(ty, "'_")).enumerate().unzip();
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        quote! {
            #(#conditions)*
            #[allow(warnings)]
            const _: () = {
                trait __Written<T: ?::core::marker::Sized> {}
                #(impl __Written<#types> for [(); #places] {})*
            };
        }
    }

    /// A value parameter's type, and its own lifetimes. A fragment's callers can name only `'pipeline`.
    fn value_type(&self, parameter: &Parameter) -> (Type, Vec<Lifetime>) {
        if parameter.is_passed_on || matches!(self.pipeline.form, Form::Fragment) {
            return (types::living(types::bare(&parameter.ty), "'pipeline"), Vec::new());
        }
        types::living_apart(&parameter.ty, &parameter.name)
    }

    /// The parameters' own lifetimes, which all outlive `'pipeline`.
    fn own_lifetimes(&self) -> Vec<Lifetime> {
        self.values().flat_map(|(_, parameter)| self.value_type(parameter).1).collect()
    }

    /// The type in which a value parameter is held. An `impl Trait` becomes a type parameter.
    fn held_type(&self, at: usize, parameter: &Parameter) -> TokenStream {
        if let Type::ImplTrait(_) = types::bare(&parameter.ty) {
            let name = format_ident!("__Value{at}");
            return quote!(#name);
        }
        let ty = self.value_type(parameter).0;
        quote!(#ty)
    }

    /// Those type parameters, each with its bounds.
    fn value_generics(&self) -> Vec<(Ident, TokenStream)> {
        let generic = |(at, parameter): (usize, &Parameter)| {
            let Type::ImplTrait(ty) = self.value_type(parameter).0 else { return None };
            let bounds = ty.bounds;
            Some((format_ident!("__Value{at}"), quote!(#bounds)))
        };
        self.values().filter_map(generic).collect()
    }

    /// Where a value parameter is: behind its field, if it is itself a reference.
    fn place(at: usize, parameter: &Parameter) -> TokenStream {
        let field = numbered("value", at);
        if let Type::Reference(_) = types::bare(&parameter.ty) { quote!((*self.#field)) } else { quote!(self.#field) }
    }

    /// The names that closures see the shared parameters by, as a pattern.
    fn shared_pattern(&self) -> TokenStream {
        let names = self.parameters(Role::Shared).map(|(_, parameter)| &parameter.name);
        quote!((#(#names,)*))
    }

    fn shared_types(&self) -> TokenStream {
        let ty = |(at, parameter): (usize, &Parameter)| match self.value_type(parameter).0 {
            Type::Reference(syn::TypeReference { elem, lifetime: Some(lifetime), .. })
                if lifetime.ident == "static" =>
            {
                quote!(&'static #elem)
            }
            Type::Reference(syn::TypeReference { elem, .. }) => quote!(&'batch #elem),
            _ => {
                let held = self.held_type(at, parameter);
                quote!(&'batch #held)
            }
        };
        let types = self.parameters(Role::Shared).map(ty);
        quote!((#(#types,)*))
    }
}

fn option(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}
