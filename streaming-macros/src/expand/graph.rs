//! A whole pipeline: a module of its streams, and a function that returns its graph.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::chain::{Ending, parents};
use super::streams::Parts;
use super::{Writer, local, numbered, text, unit_structs};
use crate::duration::Duration;
use crate::model::{Chain, Pipeline, Role};
use crate::types;

impl Writer<'_> {
    pub(super) fn graph(&self, interval: &Duration) -> TokenStream {
        let Pipeline { attributes, visibility, name, streams, outputs, .. } = self.pipeline;
        let core = self.core;
        let [plan, tick, jobs, visitor, finish] = ["plan", "tick", "jobs", "visitor", "finish"].map(local);
        let (title, interval, slide_checks) = (text(name), self.duration(interval), self.slide_checks());
        let timing_checks = self.timing_checks();
        let (mut parts, readable) = (self.streams(), self.readable());
        let (generics, connectors, parameters) = self.bind(&mut parts);
        let run =
            outputs.iter().enumerate().map(|(at, output)| self.output(at, output, &mut parts)).collect::<TokenStream>();

        let Parts { items, fields, build, visit, lineage, .. } = parts;
        let (fields, field_types): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let (types, bounds): (Vec<_>, Vec<_>) = generics.into_iter().unzip();
        let (structs, doc) =
            (unit_structs(streams.iter().map(|stream| &stream.name)), format!("The streams of `{name}`."));
        let (own, span) = (self.own_lifetimes(), Span::call_site().located_at(name.span()));
        let (lifetimes, borrowed) =
            (quote_spanned!(span=> 'pipeline, #(#own: 'pipeline,)*), quote!((&'pipeline (), #(&#own (),)*)));
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        quote_spanned! {span=>
            #(#conditions)*
            #[doc = #doc]
            #visibility mod #name { #structs }

            #(#attributes)*
            #[allow(clippy::too_many_arguments, non_local_definitions)]
            #visibility fn #name<#lifetimes #connectors>(#parameters) -> impl #core::Graph {
                #items
                #slide_checks
                #timing_checks
                #readable

                struct __Graph<#lifetimes #(#types: #bounds),*> {
                    plan: #core::Plan,
                    parameters: ::core::marker::PhantomData<#borrowed>,
                    #(#fields: #field_types,)*
                }

                impl<#lifetimes #(#types: #bounds + ::core::marker::Send),*> #core::Graph for __Graph<'pipeline, #(#own,)* #(#types),*> {
                    fn plan(&self) -> &#core::Plan {
                        &self.plan
                    }

                    fn visit(&mut self, #visitor: &mut impl #core::__private::Visitor) -> #core::Result<()> {
                        #visit
                        ::core::result::Result::Ok(())
                    }

                    fn run_jobs<'batch>(&'batch mut self, #jobs: &'batch #core::__private::JobSet) -> #core::Result<()> {
                        let #tick = &#jobs.tick;
                        #lineage
                        #run
                        #finish();
                        ::core::result::Result::Ok(())
                    }
                }

                let mut #plan = #core::Plan::new(#title, #interval);
                #build
                __Graph { plan: #plan, parameters: ::core::marker::PhantomData::<#borrowed>, #(#fields,)* }
            }
        }
    }

    /// The graph's type parameters with their bounds, the function's, and its parameters. Adds the inputs to `parts`.
    fn bind(&self, parts: &mut Parts) -> (Vec<(Ident, TokenStream)>, TokenStream, TokenStream) {
        let visitor = local("visitor");
        let (mut generics, mut parameters, mut visit) = (self.value_generics(), TokenStream::new(), TokenStream::new());
        // With `impl Trait` instead, a forgotten `'_` would be answered with talk of unstable features.
        let mut connectors = TokenStream::new();
        for (at, parameter) in self.pipeline.parameters.iter().enumerate() {
            let (name, item) = (&parameter.name, types::living(&parameter.ty, "'any"));
            let (span, core) = (Span::call_site().located_at(name.span()), self.core_at(name.span()));
            let (generic, bound) = match parameter.role {
                Role::Input(stream) => {
                    let (field, text, generic) = (numbered("input", stream), text(name), Self::source_type(stream));
                    let id = numbered("id", stream);
                    parts.build.extend(quote!(let #field = #core::__private::InputDStream::new(#text, #id, #name);));
                    parts.fields.push((field.clone(), quote!(#core::__private::InputDStream<#generic>)));
                    visit.extend(quote!(self.#field.accept(#visitor)?;));
                    let bound = quote_spanned!(span=> for<'any> #core::Source<'any, #item>);
                    generics.push((generic.clone(), bound.clone()));
                    (generic, bound)
                }
                Role::Sink => {
                    let bound = quote_spanned!(span=> for<'any> #core::Sink<#item>);
                    let generic = format_ident!("__Sink{at}");
                    // A mistake elsewhere may have left the sink without an output, and the graph without its field.
                    if self.pipeline.outputs.iter().any(|output| output.sink() == Some(at)) {
                        generics.push((generic.clone(), bound.clone()));
                    }
                    (generic, bound)
                }
                Role::Shared | Role::Mutable => {
                    let ty = self.value_type(parameter).0;
                    let send = matches!(ty, syn::Type::ImplTrait(_)).then(|| quote!(+ ::core::marker::Send));
                    parameters.extend(quote!(#name: #ty #send,));
                    continue;
                }
            };
            connectors.extend(quote!(#generic: #bound,));
            parameters.extend(quote!(#name: #generic,));
        }
        visit.extend(std::mem::take(&mut parts.visit));
        parts.visit = visit;
        (generics, connectors, parameters)
    }

    /// Adds an output to `parts`, and gives the statement that runs its job.
    fn output(&self, at: usize, chain: &Chain, parts: &mut Parts) -> TokenStream {
        let (core, field) = (self.core, numbered("output", at));
        let [plan, jobs, visitor, target] = ["plan", "jobs", "visitor", "target"].map(local);
        let (parent, last) = (&self.pipeline.streams[chain.root.stream].name, chain.calls.last());
        let mut name = format!("{}.{}", text(parent), last.map_or("", |call| call.operator.name));

        let (mut sink_type, mut sink) = (quote!(()), quote!(()));
        if let Some(at) = chain.sink() {
            let (parameter, generic) = (&self.pipeline.parameters[at].name, format_ident!("__Sink{at}"));
            let marker = text(parameter);
            name = format!("{name}({marker})");
            sink_type = quote!(#core::__private::SinkOutput<#generic>);
            sink = quote!(#core::__private::SinkOutput::new(#marker, #parameter));
            parts.visit.extend(quote!(self.#field.accept(#visitor)?;));
        }
        let (parent, planned) = (self.struct_path(chain.root.stream), self.planned(chain));
        parts
            .build
            .extend(quote!(let #field = #core::ForEachDStream::new(#name, #plan.output(#name, #planned), #sink);));
        parts.fields.push((field.clone(), quote!(#core::ForEachDStream<#parent, #sink_type>)));

        let parents = parents(chain);
        let (lineage, action) =
            (self.when_due(chain, &quote!((#(#parents,)*))), self.chain(chain, Ending::anonymous(&name)));
        quote! {
            #jobs.run(self.#field.generate_job(#lineage, |(#(#parents,)*), #target, #jobs| {
                let _ = (&#target, #jobs);
                #action
            }))?;
        }
    }
}
