//! What each named stream adds to its pipeline or fragment.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident};

use super::chain::Ending;
use super::{Writer, local, located, numbered, option, text};
use crate::model::{Chain, Definition, Form, Stream, View};
use crate::operators::{Argument, Keeps};
use crate::types;

/// Code for each place that streams appear in.
#[derive(Default)]
pub struct Parts {
    /// The `DStream` implementations, and the type of batch that they take.
    pub items: TokenStream,
    /// Fields of the struct that lives between batches, each filled from the local of its name.
    pub fields: Vec<(Ident, TokenStream)>,
    /// Statements that make the plan and those locals.
    pub build: TokenStream,
    /// Statements that show a visitor the state.
    pub visit: TokenStream,
    /// Fields of the batch, each with its type and its value.
    pub lent: Vec<(Ident, TokenStream, TokenStream)>,
    /// Statements that make one batch's lineage, and the closure `finish` for after its jobs.
    pub lineage: TokenStream,
}

impl Writer<'_> {
    pub(super) fn streams(&self) -> Parts {
        let mut parts = Parts::default();
        for (at, stream) in self.pipeline.streams.iter().enumerate() {
            let mut writer = StreamWriter { writer: self, at, stream, parts: &mut parts };
            let body = match &stream.definition {
                Definition::Input => writer.input(),
                Definition::Chain(chain) => writer.chain(chain),
                Definition::Fragment { path, streams, arguments } => writer.fragment(path, streams, arguments),
            };
            parts.items.extend(self.implementation(at, &body));
        }
        self.add_batch(&mut parts);
        // The values move last, since durations and fragments' arguments read them.
        for (at, parameter) in self.values() {
            let (field, name) = (numbered("value", at), &parameter.name);
            parts.build.extend(quote!(let #field = #name;));
            parts.fields.push((field, Self::held_type(at, parameter)));
        }
        parts
    }

    /// The arguments that add a chain to the plan: its parents and its steps.
    pub(super) fn planned(&self, chain: &Chain) -> TokenStream {
        fn steps(chain: &Chain) -> Vec<TokenStream> {
            let view = match chain.root.view {
                View::Records => None,
                View::DeadLetters => Some(quote!(("dead_letters", false))),
                View::Snapshots => Some(quote!(("state_snapshots", true))),
            };
            let calls = chain.calls.iter().flat_map(|call| {
                let (name, starts_stage) = (call.operator.name, call.operator.starts_stage);
                call.streams().flat_map(steps).chain([quote!((#name, #starts_stage))])
            });
            view.into_iter().chain(calls).collect()
        }
        let (ids, steps) = (chain.roots().into_iter().map(|root| numbered("id", root.stream)), steps(chain));
        quote!(&[#(#ids),*], &[#(#steps),*])
    }
}

/// Adds one stream to the parts. Each way of defining it gives the statements that make its `Option` of an RDD, `rdd`.
struct StreamWriter<'a> {
    writer: &'a Writer<'a>,
    at: usize,
    stream: &'a Stream,
    parts: &'a mut Parts,
}

impl StreamWriter<'_> {
    fn input(&mut self) -> TokenStream {
        let (core, [id, input]) = (self.writer.core, ["id", "input"].map(|name| numbered(name, self.at)));
        let ([plan, batch, rdd], source) = (["plan", "batch", "rdd"].map(local), Writer::source_type(self.at));
        if let Form::Fragment = self.writer.pipeline.form {
            self.parts.lent.push((input.clone(), quote!(::core::option::Option<#source>), quote!(#input)));
            return quote!(let #rdd = #batch.#input.take(););
        }
        let (name, item) = (text(&self.stream.name), types::living(&self.stream.item, "'b"));
        self.parts.build.extend(quote!(let #id = #plan.input(#name);));
        self.parts.lent.push((
            input.clone(),
            quote!(&'b #core::__private::InputDStream<#source>),
            quote!(&self.#input),
        ));
        let tried = quote!(#batch.#input.rdd::<#item>());
        let records =
            option(Some(if self.stream.sets_aside { tried } else { quote!(#core::__private::or_fail(#tried)) }));
        quote!(let #rdd = #records;)
    }

    fn chain(&mut self, chain: &Chain) -> TokenStream {
        let Self { writer, stream, at, .. } = *self;
        let (core, id, [plan, rdd], name) =
            (writer.core, numbered("id", at), ["plan", "rdd"].map(local), text(&stream.name));
        let (planned_name, planned) = (self.planned_name(), writer.planned(chain));
        self.parts.build.extend(quote!(let #id = #plan.stream(#planned_name, #planned);));
        let state = self.state();
        let steps =
            writer.chain(chain, Ending { name: &name, item: Some(&stream.item), sets_aside: stream.sets_aside });
        let when_due = writer.when_due(chain, &quote!(#core::__private::blame(#name, move || #steps)));
        quote!(#state let #rdd = #when_due;)
    }

    /// Adds the stream's state to the graph, and gives the statement by which `compute` borrows it.
    fn state(&mut self) -> Option<TokenStream> {
        let (call, keeps) = self.stream.stateful()?;
        let (core, [plan, visitor, batch, state]) =
            (self.writer.core, ["plan", "visitor", "batch", "state"].map(local));
        let [id, field, frame, slide, snapshots] =
            ["id", "state", "frame", "slide", "snapshots"].map(|name| numbered(name, self.at));
        let super::state::State { ty, new } = self.writer.state(self.at, call, keeps);
        if let Some(length) = call.duration(Argument::Length) {
            let length = self.writer.duration(length);
            let every = option(call.duration(Argument::Slide).map(|slide| self.writer.duration(slide)));
            self.parts
                .build
                .extend(quote!(let #frame = #plan.window(#id, #length, #every); let #slide = #frame.slide;));
            self.parts.fields.push((slide.clone(), quote!(#core::__private::Duration)));
            self.parts.lent.push((slide.clone(), quote!(#core::__private::Duration), quote!(self.#slide)));
        }

        let mut borrowed = if keeps == Keeps::Lent {
            self.parts.build.extend(quote!(let #field = #new;));
            self.parts.fields.push((field.clone(), ty.clone()));
            self.lend(&field, &ty, &quote!(self.#field))
        } else {
            self.parts
                .build
                .extend(quote!(let #field = #core::__private::NamedState { state: #new, name: #plan.state(#id) };));
            self.parts.fields.push((field.clone(), quote!(#core::__private::NamedState<#ty>)));
            self.parts.visit.extend(quote!(self.#field.accept(#visitor)?;));
            self.lend(&field, &ty, &quote!(self.#field.state))
        };
        if keeps == Keeps::WrittenTypes {
            let types = call.types.iter().map(|ty| types::living(ty, "'b"));
            let ty = quote!(#core::__private::Snapshots<'b, #(#types),*>);
            self.parts.lent.push((snapshots.clone(), ty, quote!(::core::default::Default::default())));
            borrowed = quote!((#borrowed, ::core::clone::Clone::clone(&#batch.#snapshots)));
        }
        Some(quote!(let #state = #borrowed;))
    }

    /// Lets the batch lend `place`, and gives the expression that takes the loan.
    fn lend(&mut self, field: &Ident, ty: &TokenStream, place: &TokenStream) -> TokenStream {
        let (core, batch) = (self.writer.core, local("batch"));
        self.parts.lent.push((
            field.clone(),
            quote!(::core::option::Option<&'b mut #ty>),
            option(Some(quote!(&mut #place))),
        ));
        quote!(#core::__private::lent(&mut #batch.#field))
    }

    fn fragment(&mut self, path: &ExprPath, streams: &[Chain], arguments: &[Expr]) -> TokenStream {
        let Self { writer, stream, at, .. } = *self;
        let [plan, tick, visitor, finish, finish_fragment, ids_local] =
            ["plan", "tick", "visitor", "finish", "finish_fragment", "ids"].map(local);
        let [id, field] = ["id", "fragment"].map(|name| numbered(name, at));
        let (name, blamed, span) = (self.planned_name(), text(&stream.name), path.span());

        let ids = streams.iter().map(|chain| {
            let (id, planned) = (numbered("id", chain.root.stream), writer.planned(chain));
            if chain.calls.is_empty() && chain.root.view == View::Records {
                quote!(#id)
            } else {
                quote!(#plan.stream("input", #planned))
            }
        });
        // The pipeline's own closures may need a parameter too.
        let is_parameter = |path: &ExprPath| writer.values().any(|(_, parameter)| path.path.is_ident(&parameter.name));
        let arguments = arguments.iter().map(|argument| match (argument, crate::duration::Duration::read(argument)) {
            (Expr::Path(path), _) if is_parameter(path) => {
                quote_spanned!(path.span()=> ::core::clone::Clone::clone(&#path))
            }
            (_, Ok(duration)) => writer.duration(&duration),
            _ => quote!(#argument),
        });
        let new = quote_spanned!(span=> #path::new(#plan, #ids_local, #(#arguments),*));
        self.parts
            .build
            .extend(quote!(let (#field, #id) = #plan.fragment(#name, |#plan| { let #ids_local = [#(#ids),*]; #new });));
        self.parts.fields.push((field.clone(), quote!(#path<'p>)));
        self.parts.visit.extend(quote!(self.#field.visit(#visitor)?;));

        let (rdd, fragment) =
            (located(&local("rdd"), span), self.lend(&field, &quote!(#path<'p>), &quote!(self.#field)));
        let inputs =
            streams.iter().map(|chain| writer.when_due(chain, &writer.chain(chain, Ending::anonymous(&blamed))));
        let (compute, declared) =
            (quote_spanned!(span=> #path::compute), writer.declared(&writer.item_type(&stream.item, false), &rdd));
        quote! {
            let (#rdd, #finish_fragment) = #compute(#fragment, #tick, #(#inputs),*);
            let #rdd = #rdd.map(|#rdd| #declared);
            let #finish = move || { #finish_fragment(); #finish() };
        }
    }

    /// A fragment's result has no name of its own: it goes by that of the stream that calls the fragment.
    fn planned_name(&self) -> String {
        let pipeline = self.writer.pipeline;
        let is_result = matches!(pipeline.form, Form::Fragment) && self.at + 1 == pipeline.streams.len();
        if is_result { String::new() } else { text(&self.stream.name) }
    }
}
