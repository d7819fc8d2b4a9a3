//! The `compute` functions, and how one batch's RDDs pass from each to the next.
//!
//! In a batch, a stream is a local `Option` of its `Lineage`, which is `None` when the stream is not due. That type
//! names only the stream's struct, so no `compute` knows the closures of another, or shares its type errors.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::chain::{Ending, parents, span_after};
use super::streams::{Need, Parts, span_of};
use super::{Writer, local, numbered, ours, text};
use crate::model::{Chain, Form, Role, Root, View, struct_name};
use crate::operators::{Argument, Keeps};
use crate::types;

impl Writer<'_> {
    /// The type parameter of an input: its source or, in a fragment, its RDD.
    pub(super) fn source_type(stream: usize) -> Ident {
        format_ident!("__Input{stream}")
    }

    /// The type parameters of the batch, and their bounds.
    pub(super) fn batch_generics(&self) -> (Vec<Ident>, Vec<TokenStream>) {
        let core = self.core;
        let inputs = self.pipeline.inputs().iter().enumerate().map(|(at, input)| {
            let item = types::living(&input.item, "'batch");
            let is_rdd = matches!(self.pipeline.form, Form::Fragment);
            (
                Self::source_type(at),
                if is_rdd {
                    quote_spanned!(ours(input.name.span())=> __core::rdd::Rdd<Item: __core::__private::Declared<#item>>)
                } else {
                    quote!(#core::Source<'batch, #item> + 'batch)
                },
            )
        });
        let values = self.value_generics().into_iter().map(|(name, bounds)| (name, quote!(#bounds + 'batch)));
        inputs.chain(values).unzip()
    }

    /// The parameters of an `impl` for the batch, and the batch's type.
    fn batch_type(&self) -> (TokenStream, TokenStream) {
        let ((names, bounds), own) = (self.batch_generics(), self.own_lifetimes());
        (
            quote!('batch, 'pipeline: 'batch, #(#own: 'pipeline,)* #(#names: #bounds),*),
            quote!(__Batch<'batch, 'pipeline, #(#own,)* #(#names),*>),
        )
    }

    /// The batch's type, and the statements that make a batch.
    pub(super) fn start_batch(&self) -> Parts {
        let (core, [tick, batch], (generics, batch_type)) =
            (self.core, ["tick", "batch"].map(local), self.batch_type());
        let (shared, (names, _), unpack) = (self.shared_types(), self.batch_generics(), self.unpack_batch());
        let places = self.parameters(Role::Shared).map(|(at, parameter)| Self::place(at, parameter));
        let own = self.own_lifetimes();
        let items = quote! {
            use #core as __core;

            struct __Batch<'batch, 'pipeline: 'batch, #(#own: 'pipeline,)* #(#names),*> {
                tick: &'batch #core::Tick,
                shared: #shared,
                types: ::core::marker::PhantomData<(&'pipeline (), #(&#own (),)* #(#names),*)>,
            }

            impl<#generics> ::core::marker::Copy for #batch_type {}

            #[allow(clippy::expl_impl_clone_on_copy)]
            impl<#generics> ::core::clone::Clone for #batch_type {
                fn clone(&self) -> Self {
                    *self
                }
            }
        };
        let lineage = quote! {
            let #batch: #batch_type =
                __Batch { tick: #tick, shared: (#(&#places,)*), types: ::core::marker::PhantomData };
            #unpack
        };
        Parts { items, lineage, ..Parts::default() }
    }

    /// Adds the closure `finish`, which brings all state up to date after the batch's jobs.
    pub(super) fn end_batch(&self, parts: &mut Parts) {
        // Later state comes first, since it may still want the records of earlier state.
        let (finish, all) = (local("finish"), (0..self.pipeline.streams.len()).rev().map(|at| numbered("finish", at)));
        let loose_ends = self
            .pipeline
            .loose_ends
            .iter()
            .map(|chain| self.when_due(chain, &self.chain(chain, Ending::anonymous(""))));
        parts.lineage.extend(quote! {
            #(#[cfg(rust_analyzer)] let _ = #loose_ends;)*
            let #finish = move || { #(#all();)* };
        });
    }

    /// Adds the `DStream` of a stream whose `body` makes the locals `rdd` and `finish` of `needs`, and its call.
    pub(super) fn add_compute(&self, at: usize, body: &TokenStream, mut needs: Vec<Need>, parts: &mut Parts) {
        let (core, stream, (generics, batch_type)) = (self.core, &self.pipeline.streams[at], self.batch_type());
        let ([batch, tick], name, span) = (["batch", "tick"].map(local), text(&stream.name), span_of(stream));
        let named = quote_spanned!(span=> __core::__private::named(#name, rdd));
        let kept = match stream.stateful() {
            _ if stream.sets_aside => quote_spanned!(span=> __core::__private::set_aside(#named, tick)),
            None if stream.uses > 1 => quote_spanned!(span=> __core::__private::shared(#named)),
            _ => named,
        };
        let result = quote_spanned!(span=> (::core::option::Option<impl __core::rdd::Rdd<Item = Self::Item>>, impl ::core::ops::FnOnce()));
        let body = quote_spanned!(span=> let finish = || (); #body (rdd.map(|rdd| #kept), finish));
        needs.extend(stream.parents().into_iter().flat_map(|parent| self.handed_on(parent)));
        let (names, types) = (needs.iter().map(|need| &need.name), needs.iter().map(|need| &need.ty));
        let (path, item, unpack) =
            (self.struct_path(at), self.item_type(&stream.item, stream.sets_aside), self.unpack_batch());
        parts.items.extend(quote! {
            impl<#generics> #core::DStream<'batch, #batch_type> for #path {
                type Item = #item;
                type Needs = (#(#types,)*);

                fn compute(
                    #batch: #batch_type,
                    (#(#names,)*): Self::Needs,
                ) -> #result {
                    #unpack
                    #body
                }
            }
        });

        let [id, rdd, finish, slide] = ["id", "stream", "finish", "slide"].map(|name| numbered(name, at));
        let (lineage, values) = (self.lineage_type(at), needs.iter().map(|need| &need.value));
        let is_cached = stream.is_shared() && stream.stateful().is_none();
        parts.fields.push((id.clone(), quote!(#core::__private::StreamId)));
        parts
            .lineage
            .extend(quote!(let (#rdd, #finish) = <#lineage>::compute(self.#id, #is_cached, #batch, (#(#values,)*));));
        if stream.is_shared() {
            parts.lineage.extend(quote!(let #rdd = #rdd.map(#core::__private::Arc::new);));
        }
        if let Some((call, _)) = stream.stateful() {
            parts
                .lineage
                .extend(quote!(let #finish = #core::__private::finish(self.#id, ::core::clone::Clone::clone(&#rdd));));
            if call.duration(Argument::Length).is_some() {
                parts.lineage.extend(quote!(let #rdd = #rdd.filter(|_| #tick.is_due(self.#slide));));
            }
        }
    }

    /// Statements that make locals of the batch's tick and the shared parameters.
    fn unpack_batch(&self) -> TokenStream {
        let ([batch, tick], shared) = (["batch", "tick"].map(local), self.shared_pattern());
        quote! {
            let (#tick, #shared) = (#batch.tick, #batch.shared);
            let _ = (#tick, #shared);
        }
    }

    /// What a `compute` needs of the parent at `at`.
    fn handed_on(&self, at: usize) -> impl Iterator<Item = Need> {
        let (core, stream, lineage) = (self.core, &self.pipeline.streams[at], self.lineage_type(at));
        let name = numbered("stream", at);
        let rdd = if stream.is_shared() {
            Need::cloned(name, quote!(::core::option::Option<#core::__private::Arc<#lineage>>))
        } else {
            Need { ty: quote!(::core::option::Option<#lineage>), value: quote!(#name), name }
        };
        [rdd].into_iter().chain(self.snapshots(at))
    }

    /// Where the stream at `at` leaves what `state_snapshots` or `late_records` gives, if it has such a view.
    pub(super) fn snapshots(&self, at: usize) -> Option<Need> {
        if let (_, Keeps::Watermark) = self.pipeline.streams[at].stateful()? {
            let (core, item) = (self.core, self.item_type(&self.pipeline.streams[at].item, false));
            return Some(Need::cloned(numbered("snapshots", at), quote!(#core::__private::Late<#item>)));
        }
        let (call, Keeps::WrittenTypes) = self.pipeline.streams[at].stateful()? else { return None };
        let (core, types) = (self.core, call.types.iter().map(|ty| types::living(ty, "'batch")));
        Some(Need::cloned(numbered("snapshots", at), quote!(#core::__private::Snapshots<'batch, #(#types),*>)))
    }

    pub(super) fn struct_path(&self, at: usize) -> TokenStream {
        let (module, name) = (self.module(), struct_name(&self.pipeline.streams[at].name));
        quote!(#module::#name)
    }

    fn lineage_type(&self, at: usize) -> TokenStream {
        let (core, path, (_, batch)) = (self.core, self.struct_path(at), self.batch_type());
        quote!(#core::Lineage<'batch, #path, #batch>)
    }

    /// An `Option` of `then`, which may use the locals of [`parents`], if all the chain's roots are due.
    pub(super) fn when_due(&self, chain: &Chain, then: &TokenStream) -> TokenStream {
        let (parents, roots) = (parents(chain), chain.roots().into_iter().map(|root| self.root(root)));
        quote_spanned! {span_after(&chain.root, &chain.calls)=>
            match (#(#roots,)*) {
                (#(::core::option::Option::Some(#parents),)*) => ::core::option::Option::Some(#then),
                _ => ::core::option::Option::None,
            }
        }
    }

    /// One use of a stream.
    pub(super) fn root(&self, root: &Root) -> TokenStream {
        let (core, stream) = (self.core, &self.pipeline.streams[root.stream]);
        let [rdd, snapshots] = ["stream", "snapshots"].map(|name| numbered(name, root.stream));
        let shared = quote!(::core::clone::Clone::clone(&#rdd));
        match root.view {
            View::DeadLetters => quote!(#shared.map(#core::__private::dead_letters)),
            View::Snapshots | View::Late => {
                let view = if root.view == View::Late { quote!(late_records) } else { quote!(state_snapshots) };
                let (mapped, snapshots) = (local("mapped"), quote!(::core::clone::Clone::clone(&#snapshots)));
                quote!(#shared.map(|#mapped| #core::__private::#view(#mapped, #snapshots)))
            }
            View::Records if stream.sets_aside => quote!(#shared.map(#core::__private::good)),
            View::Records if stream.uses > 1 => shared,
            View::Records if stream.is_shared() => quote!(#shared.map(#core::__private::Sole)),
            View::Records => quote!(#rdd),
        }
    }
}
