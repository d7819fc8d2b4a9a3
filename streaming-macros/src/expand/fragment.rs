//! A fragment: a struct of its name, which holds one caller's parameters and state.
//!
//! A caller's macro cannot see a fragment's definition, so all it needs is reached through that one name.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

use super::streams::Parts;
use super::{Writer, local, numbered, ours, unit_structs};
use crate::model::{Pipeline, Root, View};

impl Writer<'_> {
    pub(super) fn fragment(&self) -> TokenStream {
        let Pipeline { attributes, visibility, name, streams, .. } = self.pipeline;
        let core = self.core;
        let [plan, tick, visitor, result, finish] = ["plan", "tick", "visitor", "result", "finish"].map(local);
        let module = self.module();
        let Parts { items, fields, build, visit, lineage, .. } = self.streams();
        let (fields, field_types): (Vec<_>, Vec<_>) = fields.into_iter().unzip();

        let (count, last) = (self.pipeline.inputs().len(), streams.len() - 1);
        let [ids, inputs] = ["id", "input"].map(|name| (0..count).map(move |at| numbered(name, at)));
        let ((types, bounds), slide) = (self.batch_generics(), self.slide_function());
        let timing = self.timing_function();
        let (values, value_types): (Vec<_>, Vec<_>) =
            self.values().map(|(at, parameter)| (&parameter.name, self.held_type(at, parameter))).unzip();
        let values = quote_spanned!(ours(name.span())=> (#(#values,)*): (#(#value_types,)*));
        let (id, item) = (numbered("id", last), self.item_type(&streams[last].item, false));
        let rdd = self.root(&Root { stream: last, view: View::Records, written: name.clone() });
        let structs = unit_structs(streams.iter().map(|stream| &stream.name));
        let conditions = attributes
            .iter()
            .filter(|attribute| ["cfg", "allow", "warn", "deny"].iter().any(|name| attribute.path().is_ident(name)));
        quote_spanned! {Span::call_site().located_at(name.span())=>
            #(#attributes)*
            #[allow(non_camel_case_types)]
            #visibility struct #name<'pipeline> {
                parameters: ::core::marker::PhantomData<&'pipeline ()>,
                #(#fields: #field_types,)*
            }

            #(#conditions)*
            const _: () = {
                mod #module { #structs }
                #items

                #[doc(hidden)]
                impl<'pipeline> #name<'pipeline> {
                    #slide
                    #timing

                    pub fn new(
                        #plan: &mut #core::Plan,
                        [#(#ids),*]: [#core::__private::StreamId; #count],
                        #values
                    ) -> (Self, #core::__private::StreamId) {
                        #build
                        (Self { parameters: ::core::marker::PhantomData, #(#fields,)* }, #id)
                    }

                    pub fn visit(&mut self, #visitor: &mut impl #core::__private::Visitor) -> #core::Result<()> {
                        #visit
                        ::core::result::Result::Ok(())
                    }

                    pub fn compute<'batch, #(#types: #bounds),*>(
                        &'batch mut self,
                        #tick: &'batch #core::Tick,
                        (#(#inputs,)*): (#(::core::option::Option<#types>,)*),
                    ) -> (::core::option::Option<impl #core::rdd::Rdd<Item = #item>>, impl ::core::ops::FnOnce()) {
                        #lineage
                        let #result = #rdd;
                        (#result, #finish)
                    }
                }
            };
        }
    }
}
