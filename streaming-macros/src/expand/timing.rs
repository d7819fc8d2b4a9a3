//! The checks of event time, as constant expressions, so that they pass through fragments.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use super::{Writer, local};
use crate::model::{Chain, Definition, Form, Stream, View};
use crate::operators::EventTime;

fn name_of(stream: usize) -> Ident {
    format_ident!("__TIMING_{stream}")
}

impl Writer<'_> {
    /// A pipeline's constants, which fail to compile where an operator needs event time that its stream lacks.
    pub(super) fn timing_checks(&self) -> TokenStream {
        let (core, streams) = (self.core, &self.pipeline.streams);
        let of_streams = streams.iter().enumerate().map(|(at, stream)| {
            let span = match &stream.definition {
                Definition::Fragment { path, .. } => Some(path.span()),
                Definition::Chain(chain) => demanding(chain),
                _ => None,
            };
            (self.stream_timing(at, stream), span)
        });
        let of_outputs = self.pipeline.outputs.iter().map(|chain| (self.chain_timing(chain), demanding(chain)));
        let all: Vec<_> = of_streams.chain(of_outputs).collect();
        if all.iter().all(|(_, span)| span.is_none()) {
            return TokenStream::new();
        }
        let check = |(at, (timing, span)): (usize, (TokenStream, Option<Span>))| {
            let (name, mistake) = (name_of(at), local("mistake"));
            let fail = span.map(|span| quote_spanned!(span=> ::core::panic!("{}", #mistake))).into_iter();
            quote! {
                #[allow(dead_code)]
                const #name: #core::__private::Timing = #timing.reported();
                #(const _: () = if let ::core::option::Option::Some(#mistake) = #timing.mistake { #fail };)*
            }
        };
        all.into_iter().enumerate().map(check).collect()
    }

    /// A fragment's function from the timing of its inputs to that of its result.
    pub(super) fn timing_function(&self) -> TokenStream {
        let (core, streams, inputs) = (self.core, &self.pipeline.streams, local("inputs"));
        let (names, last) = ((0..streams.len()).map(name_of), name_of(streams.len() - 1));
        let timings = streams.iter().enumerate().map(|(at, stream)| self.stream_timing(at, stream));
        quote! {
            #[allow(non_snake_case, unused_variables)]
            pub const fn timing(#inputs: &[#core::__private::Timing]) -> #core::__private::Timing {
                #(let #names = #timings;)*
                #last
            }
        }
    }

    fn stream_timing(&self, at: usize, stream: &Stream) -> TokenStream {
        let (core, inputs) = (self.core, local("inputs"));
        match (&stream.definition, &self.pipeline.form) {
            (Definition::Input, Form::Whole { .. }) => {
                let message = format!(
                    "this needs event time, but the input `{}` has none: first end a `let` with `.event_time(|record| .., 30s)`",
                    stream.name
                );
                quote!(#core::__private::Timing::UNKNOWN.untimed(#message))
            }
            (Definition::Input, Form::Fragment) => quote!(#core::__private::Timing::at(#inputs, #at)),
            (Definition::Chain(chain), _) => self.chain_timing(chain),
            (Definition::Fragment { path, streams, .. }, _) => {
                let inputs = streams.iter().map(|chain| self.chain_timing(chain));
                quote_spanned!(path.span()=> #path::timing(&[#(#inputs),*]))
            }
            _ => quote!(#core::__private::Timing::UNKNOWN),
        }
    }

    fn chain_timing(&self, chain: &Chain) -> TokenStream {
        let (root, owner) = (name_of(chain.root.stream), &self.pipeline.name);
        let untimed = |name: &str| {
            let message = format!(
                "this needs event time, which `{name}` in `{owner}` drops: move `{name}` after this, or do without it"
            );
            quote!(.untimed(#message))
        };
        let mixed = |name: &str| {
            let message = format!(
                "`event_time` needs records in the order of their source, which `{name}` in `{owner}` loses: call it before that"
            );
            quote!(.mixed(#message))
        };
        let mut timing = quote!(#root);
        if chain.root.view == View::Late {
            timing.extend([untimed("late_records"), mixed("late_records")]);
        }
        for call in &chain.calls {
            let name = call.operator.name;
            if call.operator.event_time != EventTime::KeepsOwn {
                let others = call.streams().map(|other| self.chain_timing(other));
                timing.extend(quote!(#(.with(#others))*));
            }
            timing.extend(match call.operator.event_time {
                EventTime::Keeps => quote!(),
                EventTime::Gives => quote!(.given_time()),
                EventTime::Needs => [quote!(.needing_time()), mixed(name)].into_iter().collect(),
                EventTime::Shuffles | EventTime::KeepsOwn => mixed(name),
                EventTime::Blurs => untimed(name),
                EventTime::Drops => [untimed(name), mixed(name)].into_iter().collect(),
            });
            timing.extend(call.modifier("early_results").map(|_| untimed("early_results")));
        }
        timing
    }
}

/// Where the chain's last operator that asks for event time, or for its source's order, is written.
fn demanding(chain: &Chain) -> Option<Span> {
    chain.calls.iter().rev().find_map(|call| {
        let demands = matches!(call.operator.event_time, EventTime::Needs | EventTime::Gives);
        demands.then(|| call.name.span()).or_else(|| call.streams().find_map(demanding))
    })
}
