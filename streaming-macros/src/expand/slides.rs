//! The checks of slides that pass through a fragment, as constant expressions.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::{Writer, local};
use crate::duration::Duration;
use crate::model::{Chain, Definition, Form, Stream};
use crate::operators::Argument;

fn name_of(stream: usize) -> Ident {
    format_ident!("__SLIDE_{stream}")
}

impl Writer<'_> {
    /// A pipeline's constants, which fail to compile where a slide does not fit.
    pub(super) fn slide_checks(&self) -> TokenStream {
        let (core, streams) = (self.core, &self.pipeline.streams);
        if !streams.iter().any(|stream| matches!(stream.definition, Definition::Fragment { .. })) {
            return TokenStream::new();
        }
        let of_streams = streams.iter().enumerate().map(|(at, stream)| {
            let span = match &stream.definition {
                Definition::Fragment { path, .. } => path.span(),
                Definition::Chain(chain) => last_timed(chain),
                _ => stream.name.span(),
            };
            (self.stream_slide(at, stream), span)
        });
        let of_outputs = self.pipeline.outputs.iter().map(|chain| (self.chain_slide(chain), last_timed(chain)));
        let check = |(at, (slide, span)): (usize, (TokenStream, Span))| {
            let (name, found, mistake) = (name_of(at), format_ident!("__FOUND_{at}"), local("mistake"));
            let fail = quote_spanned!(span=> ::core::panic!("{}", #mistake));
            quote! {
                const #found: #core::__private::Slide = #slide;
                #[allow(dead_code)]
                const #name: #core::__private::Slide = #found.reported();
                const _: () = if let ::core::option::Option::Some(#mistake) = #found.mistake { #fail };
            }
        };
        of_streams.chain(of_outputs).enumerate().map(check).collect()
    }

    /// A fragment's function from the slides of its inputs, and its other arguments, to the slide of its result.
    pub(super) fn slide_function(&self) -> TokenStream {
        let (core, streams, [inputs, values]) = (self.core, &self.pipeline.streams, ["inputs", "values"].map(local));
        let (names, last) = ((0..streams.len()).map(name_of), name_of(streams.len() - 1));
        let slides = streams.iter().enumerate().map(|(at, stream)| self.stream_slide(at, stream));
        quote! {
            #[allow(non_snake_case)]
            pub const fn slide(
                #inputs: &[#core::__private::Slide],
                #values: &[#core::__private::Slide],
            ) -> #core::__private::Slide {
                #(let #names = #slides;)*
                #last
            }
        }
    }

    fn stream_slide(&self, at: usize, stream: &Stream) -> TokenStream {
        let (core, inputs) = (self.core, local("inputs"));
        match (&stream.definition, &self.pipeline.form) {
            (Definition::Input, Form::Whole { interval }) => self.constant(&interval.written),
            (Definition::Input, Form::Fragment) => quote!(#core::__private::Slide::at(#inputs, #at)),
            (Definition::Chain(chain), _) => self.chain_slide(chain),
            (Definition::Fragment { path, streams, arguments }, _) => {
                let inputs = streams.iter().map(|chain| self.chain_slide(chain));
                let values = arguments.iter().map(|argument| self.constant(argument));
                quote_spanned!(path.span()=> #path::slide(&[#(#inputs),*], &[#(#values),*]))
            }
            (Definition::Refreshed(_) | Definition::Broken, _) => quote!(#core::__private::Slide::UNKNOWN),
        }
    }

    fn chain_slide(&self, chain: &Chain) -> TokenStream {
        let (root, owner) = (name_of(chain.root.stream), &self.pipeline.name);
        let mut slide = quote!(#root);
        for call in &chain.calls {
            let name = call.operator.name;
            for other in call.combined() {
                let mistake = format!(
                    "`{name}` in `{owner}` needs streams with one slide: window the faster one, with the other's slide"
                );
                let other = self.chain_slide(other);
                slide.extend(quote!(.with(#other, #mistake)));
            }
            for (argument, what, check) in
                [(Argument::Length, "window", quote!(dividing)), (Argument::Slide, "slide", quote!(becoming))]
            {
                let Some(Duration { written, .. }) = call.duration(argument) else { continue };
                let mistake = format!(
                    "the {what} `{}` in `{owner}` must be a multiple of the slide of `{}`: change one of them",
                    quote!(#written),
                    chain.root.written
                );
                let duration = self.constant(written);
                slide.extend(quote!(.#check(#duration, #mistake)));
            }
        }
        slide
    }

    /// What is known of a duration: a literal's value, or what a fragment's caller knows of a parameter.
    fn constant(&self, written: &Expr) -> TokenStream {
        let (core, values) = (self.core, local("values"));
        let parameter = self
            .values()
            .position(|(_, parameter)| matches!(written, Expr::Path(path) if path.path.is_ident(&parameter.name)));
        match (Duration::read(written).ok().and_then(|duration| duration.millis), parameter, &self.pipeline.form) {
            (Some(millis), ..) => quote!(#core::__private::Slide::of(#millis)),
            (_, Some(at), Form::Fragment) => quote!(#core::__private::Slide::at(#values, #at)),
            _ => quote!(#core::__private::Slide::UNKNOWN),
        }
    }
}

/// Where the chain's last window, union or join is written.
fn last_timed(chain: &Chain) -> Span {
    let mut calls = chain.calls.iter();
    let last = calls.rfind(|call| call.duration(Argument::Length).is_some() || call.streams().next().is_some());
    last.map_or(&chain.root.written, |call| &call.name).span()
}
