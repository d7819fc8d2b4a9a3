//! A whole pipeline: a module of its streams, and a function that returns its graph.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::chain::{Ending, parents};
use super::streams::Parts;
use super::{Writer, local, numbered, text, unit_structs};
use crate::duration::Duration;
use crate::model::{Chain, Given, Pipeline, Role};
use crate::operators::Argument;
use crate::types;

impl Writer<'_> {
    pub(super) fn graph(&self, interval: &Duration) -> TokenStream {
        let Pipeline { attributes, visibility, name, streams, outputs, .. } = self.pipeline;
        let core = self.core;
        let [plan, tick, jobs, visitor, finish] = ["plan", "tick", "jobs", "visitor", "finish"].map(local);
        let (title, interval) = (text(name), self.duration(interval));
        let mut parts = self.streams();
        let (generics, parameters) = self.bind(&mut parts);
        let run =
            outputs.iter().enumerate().map(|(at, output)| self.output(at, output, &mut parts)).collect::<TokenStream>();

        let Parts { items, fields, build, visit, lineage, .. } = parts;
        let (fields, field_types): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let (types, bounds): (Vec<_>, Vec<_>) = generics.into_iter().unzip();
        let (structs, doc) =
            (unit_structs(streams.iter().map(|stream| &stream.name)), format!("The streams of `{name}`."));
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        quote! {
            #(#conditions)*
            #[doc = #doc]
            #visibility mod #name { #structs }

            #(#attributes)*
            #[allow(clippy::too_many_arguments, non_local_definitions)]
            #visibility fn #name<'p>(#parameters) -> impl #core::Graph {
                #items

                struct __Graph<'p, #(#types: #bounds),*> {
                    plan: #core::Plan,
                    parameters: ::core::marker::PhantomData<&'p ()>,
                    #(#fields: #field_types,)*
                }

                impl<'p, #(#types: #bounds + ::core::marker::Send),*> #core::Graph for __Graph<'p, #(#types),*> {
                    fn plan(&self) -> &#core::Plan {
                        &self.plan
                    }

                    fn visit(&mut self, #visitor: &mut impl #core::__private::Visitor) -> #core::Result<()> {
                        #visit
                        ::core::result::Result::Ok(())
                    }

                    fn run_jobs<'b>(&'b mut self, #jobs: &'b #core::__private::JobSet) -> #core::Result<()> {
                        let #tick = &#jobs.tick;
                        #lineage
                        #run
                        #finish();
                        ::core::result::Result::Ok(())
                    }
                }

                let mut #plan = #core::Plan::new(#title, #interval);
                #build
                __Graph { plan: #plan, parameters: ::core::marker::PhantomData::<&'p ()>, #(#fields,)* }
            }
        }
    }

    /// The graph's type parameters with their bounds, and the function's parameters. Adds the inputs to `parts`.
    fn bind(&self, parts: &mut Parts) -> (Vec<(Ident, TokenStream)>, TokenStream) {
        let (core, visitor) = (self.core, local("visitor"));
        let (mut generics, mut parameters, mut visit) = (self.value_generics(), TokenStream::new(), TokenStream::new());
        for (at, parameter) in self.pipeline.parameters.iter().enumerate() {
            let (name, item, generic) =
                (&parameter.name, types::living(&parameter.ty, "'any"), format_ident!("__Connector{at}"));
            let bound = match parameter.role {
                Role::Input(stream) => {
                    let (field, text) = (numbered("input", stream), text(name));
                    parts.build.extend(quote!(let #field = #core::__private::InputDStream::new(#text, #name);));
                    parts.fields.push((field.clone(), quote!(#core::__private::InputDStream<#generic>)));
                    visit.extend(quote!(self.#field.accept(#visitor)?;));
                    quote!(for<'any> #core::Source<'any, #item>)
                }
                Role::Sink => quote!(for<'any> #core::Sink<#item>),
                Role::Shared | Role::Mutable => {
                    let ty = types::living(types::bare(&parameter.ty), "'p");
                    let send = matches!(ty, syn::Type::ImplTrait(_)).then(|| quote!(+ ::core::marker::Send));
                    parameters.extend(quote!(#name: #ty #send,));
                    continue;
                }
            };
            parameters.extend(quote!(#name: impl #bound,));
            generics.push((generic, bound));
        }
        visit.extend(std::mem::take(&mut parts.visit));
        parts.visit = visit;
        (generics, parameters)
    }

    /// Adds an output to `parts`, and gives the statement that runs its job.
    fn output(&self, at: usize, chain: &Chain, parts: &mut Parts) -> TokenStream {
        let (core, field) = (self.core, numbered("output", at));
        let [plan, tick, jobs, visitor, time, target] =
            ["plan", "tick", "jobs", "visitor", "time", "target"].map(local);
        let (parent, last) = (&self.pipeline.streams[chain.root.stream].name, chain.calls.last());
        let mut name = format!("{}.{}", text(parent), last.map_or("", |call| call.operator.name));

        let (mut sink_type, mut sink) = (quote!(()), quote!(()));
        if let Some(&Given::Sink(at)) = last.and_then(|call| call.argument(Argument::Sink)) {
            let (parameter, generic) = (&self.pipeline.parameters[at].name, format_ident!("__Connector{at}"));
            let marker = text(parameter);
            name = format!("{name}({marker})");
            sink_type = quote!(#core::__private::SinkOutput<#generic>);
            sink = quote!(#core::__private::SinkOutput::new(#marker, #parameter));
            parts.visit.extend(quote!(self.#field.accept(#visitor)?;));
        }
        let (parent, planned) = (self.struct_path(chain.root.stream), self.planned(chain));
        parts
            .build
            .extend(quote!(#plan.output(#name, #planned); let #field = #core::ForEachDStream::new(#name, #sink);));
        parts.fields.push((field.clone(), quote!(#core::ForEachDStream<#parent, #sink_type>)));

        let parents = parents(chain);
        let (lineage, action) =
            (self.when_due(chain, &quote!((#(#parents,)*))), self.chain(chain, Ending::anonymous(&name)));
        quote! {
            #jobs.run(self.#field.generate_job(#tick.time, #lineage, |(#(#parents,)*), #time, #target, #jobs| {
                let _ = (#time, &#target, #jobs);
                #action
            }))?;
        }
    }
}
