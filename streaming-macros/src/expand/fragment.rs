//! A fragment: a struct of its name, which holds one caller's parameters and state.
//!
//! A caller's macro cannot see a fragment's definition, so all it needs is reached through that one name.

use proc_macro2::TokenStream;
use quote::quote;

use super::streams::Parts;
use super::{Writer, local, numbered, unit_structs};
use crate::model::{Definition, Pipeline, Root, View};

impl Writer<'_> {
    pub(super) fn fragment(&self) -> TokenStream {
        let Pipeline { attributes, visibility, name, streams, .. } = self.pipeline;
        let core = self.core;
        let [plan, tick, visitor, result, finish] = ["plan", "tick", "visitor", "result", "finish"].map(local);
        let module = self.module();
        let Parts { items, fields, build, visit, lineage, .. } = self.streams();
        let (fields, field_types): (Vec<_>, Vec<_>) = fields.into_iter().unzip();

        let inputs = &streams[..streams.partition_point(|stream| matches!(stream.definition, Definition::Input))];
        let (count, last) = (inputs.len(), streams.len() - 1);
        let ids = (0..count).map(|at| numbered("id", at));
        let inputs = inputs.iter().enumerate().map(|(at, input)| {
            let (rdd, item) = (numbered("input", at), self.item_type(&input.item, false));
            quote!(#rdd: ::core::option::Option<impl #core::rdd::Rdd<Item = #item>>)
        });
        let values = self.values().map(|(at, parameter)| {
            let (name, ty) = (&parameter.name, Self::held_type(at, parameter));
            quote!(#name: #ty)
        });
        let (id, item) = (numbered("id", last), self.item_type(&streams[last].item, false));
        let rdd = self.root(&Root { stream: last, view: View::Records, written: name.clone() });
        let structs = unit_structs(streams.iter().map(|stream| &stream.name));
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        quote! {
            #(#attributes)*
            #[allow(non_camel_case_types)]
            #visibility struct #name<'p> {
                parameters: ::core::marker::PhantomData<&'p ()>,
                #(#fields: #field_types,)*
            }

            #(#conditions)*
            const _: () = {
                mod #module { #structs }
                #items

                #[doc(hidden)]
                #[allow(clippy::too_many_arguments)]
                impl<'p> #name<'p> {
                    pub fn new(
                        #plan: &mut #core::Plan,
                        [#(#ids),*]: [#core::__private::StreamId; #count],
                        #(#values),*
                    ) -> (Self, #core::__private::StreamId) {
                        #build
                        (Self { parameters: ::core::marker::PhantomData, #(#fields,)* }, #id)
                    }

                    pub fn visit(&mut self, #visitor: &mut impl #core::__private::Visitor) -> #core::Result<()> {
                        #visit
                        ::core::result::Result::Ok(())
                    }

                    pub fn compute<'b>(
                        &'b mut self,
                        #tick: &'b #core::Tick,
                        #(#inputs),*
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
