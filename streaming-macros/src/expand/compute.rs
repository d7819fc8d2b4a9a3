//! The `compute` functions, and how one batch's RDDs pass from each to the next.
//!
//! In a batch, a stream is a local `Option` of its RDD, which is `None` when the stream is not due. Each `compute`
//! calls the one before it, and hands on the streams that are still needed.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::chain::parents;
use super::streams::Parts;
use super::{Writer, local, located, numbered, text};
use crate::model::{Chain, Definition, Form, Role, Root, View, struct_name};
use crate::operators::Argument;
use crate::types;

impl Writer<'_> {
    /// The type parameter of an input: its source or, in a fragment, its RDD.
    pub(super) fn source_type(stream: usize) -> Ident {
        format_ident!("__Input{stream}")
    }

    /// The type parameters of the batch with their bounds, and the batch's type.
    fn batch_type(&self) -> (TokenStream, TokenStream) {
        let core = self.core;
        let inputs = self
            .pipeline
            .streams
            .iter()
            .enumerate()
            .filter(|(_, stream)| matches!(stream.definition, Definition::Input));
        let inputs = inputs.map(|(at, input)| {
            let item = types::living(&input.item, "'b");
            let is_rdd = matches!(self.pipeline.form, Form::Fragment);
            (
                Self::source_type(at),
                if is_rdd { quote!(#core::rdd::Rdd<Item = #item>) } else { quote!(#core::Source<'b, #item> + 'b) },
            )
        });
        let values = self.value_generics().into_iter().map(|(name, bounds)| (name, quote!(#bounds + 'b)));
        let (names, bounds): (Vec<_>, Vec<_>) = inputs.chain(values).unzip();
        (quote!('b, 'p: 'b, #(#names: #bounds),*), quote!(__Batch<'b, 'p, #(#names),*>))
    }

    /// Adds the batch's type, and the statements that make a batch and its whole lineage.
    pub(super) fn add_batch(&self, parts: &mut Parts) {
        let (core, [tick, batch], (generics, _)) = (self.core, ["tick", "batch"].map(local), self.batch_type());
        let (shared, values) = (self.shared_types(), self.value_generics().into_iter().map(|(name, _)| name));
        let places = self.parameters(Role::Shared).map(|(at, parameter)| Self::place(at, parameter));
        let fields = parts.lent.iter().map(|(name, ty, _)| quote!(#name: #ty));
        parts.items.extend(quote! {
            struct __Batch<#generics> {
                tick: &'b #core::Tick,
                shared: #shared,
                lifetimes: ::core::marker::PhantomData<(&'p (), #(&'b #values),*)>,
                #(#fields,)*
            }
        });
        let (fields, all) = (
            parts.lent.iter().map(|(name, _, value)| quote!(#name: #value)),
            self.streams_before(self.pipeline.streams.len()),
        );
        let inferred = self
            .pipeline
            .streams
            .iter()
            .filter(|stream| matches!(stream.definition, Definition::Input))
            .map(|_| quote!(_));
        let values = self.value_generics().into_iter().map(|(name, _)| name);
        parts.lineage = quote! {
            let #batch = __Batch::<'b, 'p, #(#inferred,)* #(#values),*> {
                tick: #tick,
                shared: (#(&#places,)*),
                lifetimes: ::core::marker::PhantomData,
                #(#fields,)*
            };
            #all
        };
    }

    /// The implementation of `DStream` for a stream whose `body` makes the local `rdd`.
    pub(super) fn implementation(&self, at: usize, body: &TokenStream) -> TokenStream {
        let (core, stream, (generics, batch_type)) = (self.core, &self.pipeline.streams[at], self.batch_type());
        let ([batch, finish, stateful], name, span) =
            (["batch", "finish", "stateful"].map(local), text(&stream.name), stream.name.span());
        let (rdd, tick, spanned_core) = (located(&local("rdd"), span), local("tick"), self.core_at(span));
        let named = quote_spanned!(span=> #spanned_core::__private::named(#name, #rdd));
        let kept = match stream.stateful() {
            Some(_) => quote!(#core::__private::Arc::new(#named)),
            None if stream.sets_aside => quote_spanned!(span=> #spanned_core::__private::set_aside(#named, #tick)),
            None if stream.uses > 1 => quote_spanned!(span=> #spanned_core::__private::shared(#named)),
            None => named,
        };
        // Later state comes first, since it may still want the records of earlier state.
        let finishing = stream.stateful().map(|_| {
            quote! {
                let #stateful = ::core::clone::Clone::clone(&#rdd);
                let #finish = move || { #core::__private::finish(#stateful); #finish() };
            }
        });
        let (path, item, before) =
            (self.struct_path(at), self.item_type(&stream.item, stream.sets_aside), self.streams_before(at));
        let (own_type, earlier) = (self.rdd_type(at), self.needed_after(at));
        let (earlier_types, earlier) =
            (earlier.iter().map(|&at| self.rdd_type(at)), earlier.iter().map(|&at| numbered("stream", at)));
        quote! {
            #[allow(refining_impl_trait, clippy::type_complexity)]
            impl<#generics> #core::DStream<'b, #batch_type> for #path {
                type Item = #item;

                fn compute(
                    #batch: #batch_type,
                ) -> #core::Lineage<#batch_type, #own_type, (#(::core::option::Option<#earlier_types>,)* impl ::core::ops::FnOnce(),)> {
                    #before
                    #body
                    let #rdd = #rdd.map(|#rdd| #kept);
                    #finishing
                    #core::Lineage { rdd: #rdd, earlier: (#(#earlier,)* #finish,), batch: #batch }
                }
            }
        }
    }

    /// Statements that make the locals which a stream at `at` starts from: the batch, its tick, the shared parameters,
    /// `finish`, and each earlier stream that is still needed.
    fn streams_before(&self, at: usize) -> TokenStream {
        let (core, [batch, tick, finish], shared) =
            (self.core, ["batch", "tick", "finish"].map(local), self.shared_pattern());
        let streams = at.checked_sub(1).map_or(quote!(let (mut #batch, #finish) = (#batch, || ());), |previous| {
            let (path, rdd) = (self.struct_path(previous), numbered("stream", previous));
            let earlier = self.needed_after(previous).into_iter().map(|at| numbered("stream", at));
            quote! {
                let #core::Lineage { rdd: #rdd, earlier: (#(#earlier,)* #finish,), batch: mut #batch } =
                    <#path as #core::DStream<'b, _>>::compute(#batch);
            }
        });
        quote! {
            #streams
            let (#tick, #shared) = (#batch.tick, #batch.shared);
            let _ = (&mut #batch, #tick, #shared);
        }
    }

    /// The streams before `at` that later streams or outputs use.
    fn needed_after(&self, at: usize) -> Vec<usize> {
        (0..at).filter(|&earlier| self.last_uses[earlier] > at).collect()
    }

    pub(super) fn struct_path(&self, at: usize) -> TokenStream {
        let (module, name) = (self.module(), struct_name(&self.pipeline.streams[at].name));
        quote!(#module::#name)
    }

    /// A stream that has state or several uses is behind an `Arc`.
    fn rdd_type(&self, at: usize) -> TokenStream {
        let (core, stream) = (self.core, &self.pipeline.streams[at]);
        let item = self.item_type(&stream.item, stream.sets_aside);
        let rdd = quote!(impl #core::rdd::Rdd<Item = #item>);
        if stream.stateful().is_some() || stream.sets_aside || stream.uses > 1 {
            quote!(#core::__private::Arc<#rdd>)
        } else {
            rdd
        }
    }

    /// An `Option` of `then`, which may use the locals of [`parents`], if all the chain's roots are due.
    pub(super) fn when_due(&self, chain: &Chain, then: &TokenStream) -> TokenStream {
        let (parents, roots) = (parents(chain), chain.roots().into_iter().map(|root| self.root(root)));
        quote! {
            match (#(#roots,)*) {
                (#(::core::option::Option::Some(#parents),)*) => ::core::option::Option::Some(#then),
                _ => ::core::option::Option::None,
            }
        }
    }

    /// One use of a stream.
    pub(super) fn root(&self, root: &Root) -> TokenStream {
        let (core, stream, [batch, tick]) =
            (self.core, &self.pipeline.streams[root.stream], ["batch", "tick"].map(local));
        let [rdd, snapshots, slide] = ["stream", "snapshots", "slide"].map(|name| numbered(name, root.stream));
        let shared = quote!(::core::clone::Clone::clone(&#rdd));
        match (root.view, stream.stateful()) {
            (View::DeadLetters, _) => quote!(#shared.map(#core::__private::dead_letters)),
            (View::Snapshots, _) => {
                let (mapped, snapshots) = (local("mapped"), quote!(::core::clone::Clone::clone(&#batch.#snapshots)));
                quote!(#shared.map(|#mapped| #core::__private::state_snapshots(#mapped, #snapshots)))
            }
            (View::Records, Some((call, _))) => {
                let due = call.duration(Argument::Length).map(|_| quote!(.filter(|_| #tick.is_due(#batch.#slide))));
                let sole = (stream.uses == 1).then(|| quote!(.map(#core::__private::Sole)));
                quote!(#shared #due #sole)
            }
            (View::Records, None) if stream.sets_aside => quote!(#shared.map(#core::__private::good)),
            (View::Records, None) if stream.uses > 1 => shared,
            (View::Records, None) => quote!(#rdd),
        }
    }
}
