//! What each named stream adds to its pipeline or fragment.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident};

use super::chain::{Ending, declared, span_after};
use super::{Writer, local, numbered, option, ours, text};
use crate::model::{Call, Chain, Definition, Form, Stream, View};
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
    /// Statements that make one batch's lineage, and the closure `finish` for after its jobs.
    pub lineage: TokenStream,
}

/// An argument of a stream's `compute`.
pub struct Need {
    pub name: Ident,
    pub ty: TokenStream,
    pub value: TokenStream,
}

impl Need {
    /// A clone of the batch's local `name`.
    pub fn cloned(name: Ident, ty: TokenStream) -> Self {
        Self { value: quote!(::core::clone::Clone::clone(&#name)), name, ty }
    }
}

/// The span of the code that a stream's finished RDD passes through.
pub fn span_of(stream: &Stream) -> Span {
    match &stream.definition {
        Definition::Chain(chain) => span_after(&chain.root, &chain.calls),
        Definition::Fragment { path, .. } => ours(path.span()),
        Definition::Refreshed(call) => ours(call.name.span()),
        Definition::Input | Definition::Broken => ours(stream.name.span()),
    }
}

impl Writer<'_> {
    pub(super) fn streams(&self) -> Parts {
        let mut parts = self.start_batch();
        for (at, stream) in self.pipeline.streams.iter().enumerate() {
            let mut writer = StreamWriter { writer: self, at, stream, parts: &mut parts, needs: Vec::new() };
            let body = match &stream.definition {
                Definition::Input => writer.input(),
                Definition::Chain(chain) => writer.chain(chain),
                Definition::Fragment { path, streams, arguments } => writer.fragment(path, streams, arguments),
                Definition::Refreshed(call) => writer.refreshed(call),
                Definition::Broken => writer.broken(),
            };
            self.add_compute(at, &body, writer.needs, &mut parts);
        }
        self.end_batch(&mut parts);
        // The values move last, since durations and fragments' arguments read them.
        for (at, parameter) in self.values() {
            let (field, name) = (numbered("value", at), &parameter.name);
            parts.build.extend(quote!(let #field = #name;));
            parts.fields.push((field, self.held_type(at, parameter)));
        }
        parts
    }

    /// The arguments that add a chain to the plan: its parents and its steps.
    pub(super) fn planned(&self, chain: &Chain) -> TokenStream {
        fn steps(chain: &Chain) -> Vec<TokenStream> {
            let view = match chain.root.view {
                View::Records => None,
                View::DeadLetters => Some(quote!(("dead_letters", false))),
                View::Late => Some(quote!(("late_records", true))),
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
    needs: Vec<Need>,
}

impl StreamWriter<'_> {
    fn input(&mut self) -> TokenStream {
        let (core, [id, input]) = (self.writer.core, ["id", "input"].map(|name| numbered(name, self.at)));
        let ([plan, rdd], source) = (["plan", "rdd"].map(local), Writer::source_type(self.at));
        if let Form::Fragment = self.writer.pipeline.form {
            self.needs.push(Need { name: rdd, ty: quote!(::core::option::Option<#source>), value: quote!(#input) });
            let span = span_of(self.stream);
            let declared = declared(&self.writer.item_type(&self.stream.item, false), span, span);
            return quote_spanned!(span=> let rdd = rdd.map(|rdd| #declared););
        }
        let (name, item) = (text(&self.stream.name), types::living(&self.stream.item, "'batch"));
        self.parts.build.extend(quote!(let #id = #plan.input(#name);));
        let ty = quote!(&'batch #core::__private::InputDStream<#source>);
        self.needs.push(Need { name: input.clone(), ty, value: quote!(&self.#input) });
        let tried = quote!(#input.rdd::<#item>());
        let records =
            option(Some(if self.stream.sets_aside { tried } else { quote!(#core::__private::or_fail(#tried)) }));
        quote!(let #rdd = #records;)
    }

    fn broken(&mut self) -> TokenStream {
        let (core, id, [plan, rdd]) = (self.writer.core, numbered("id", self.at), ["plan", "rdd"].map(local));
        let item = self.writer.item_type(&self.stream.item, false);
        self.parts.build.extend(quote!(let #id = #plan.input("");));
        quote!(let #rdd = #core::__private::unbuilt::<#item>();)
    }

    fn chain(&mut self, chain: &Chain) -> TokenStream {
        let Self { writer, stream, at, .. } = *self;
        let (id, name, span) = (numbered("id", at), text(&stream.name), span_of(stream));
        let planned = writer.planned_stream(&self.planned_name(), chain);
        self.parts.build.extend(quote!(let #id = #planned;));
        let (state, check) = self.state().unzip();
        let steps =
            writer.chain(chain, Ending { name: &name, item: Some(&stream.item), sets_aside: stream.sets_aside });
        let steps = match check.filter(|check| !check.is_empty()) {
            // The result's type is checked once more as `compute`'s, outermost part first.
            Some(check) => quote_spanned!(span=> { #check __core::__private::keeps::<__Key, __Value, _>(#steps) }),
            None => steps,
        };
        let when_due = writer.when_due(chain, &quote_spanned!(span=> __core::__private::blame(#name, move || #steps)));
        quote_spanned!(span=> #state let rdd = #when_due;)
    }

    /// Adds the stream's state to the graph, and gives the statement by which `compute` borrows it, and its check.
    fn state(&mut self) -> Option<(TokenStream, TokenStream)> {
        let (call, keeps) = self.stream.stateful()?;
        let (core, [plan, state]) = (self.writer.core, ["plan", "state"].map(local));
        let [id, field, frame, slide] = ["id", "state", "frame", "slide"].map(|name| numbered(name, self.at));
        let super::state::State { ty, new, check } = self.writer.state(self.at, call, keeps);
        if let Some(length) = call.duration(Argument::Length) {
            let length = self.writer.duration(length);
            let every = option(call.duration(Argument::Slide).map(|slide| self.writer.duration(slide)));
            self.parts
                .build
                .extend(quote!(let #frame = #plan.window(#id, #length, #every); let #slide = #frame.slide;));
            self.parts.fields.push((slide.clone(), quote!(#core::__private::Duration)));
        }

        let mut borrowed = if matches!(keeps, Keeps::Lent | Keeps::Answers) {
            self.parts.build.extend(quote!(let #field = #new;));
            self.parts.fields.push((field.clone(), ty.clone()));
            self.lend(&field, &ty, &quote!(self.#field))
        } else {
            self.persist(&ty, &new, &check)
        };
        if let Some(snapshots) = self.writer.snapshots(self.at) {
            let Need { name, ty, .. } = &snapshots;
            self.parts.lineage.extend(quote!(let #name: #ty = ::core::default::Default::default();));
            borrowed = quote!((#borrowed, #name));
            self.needs.push(snapshots);
        }
        Some((quote!(let #state = #borrowed;), check))
    }

    /// Adds state that checkpoints hold, and lends it.
    fn persist(&mut self, ty: &TokenStream, new: &TokenStream, check: &TokenStream) -> TokenStream {
        let (core, plan, [id, field]) =
            (self.writer.core, local("plan"), ["id", "state"].map(|name| numbered(name, self.at)));
        self.parts
            .build
            .extend(quote!(let #field = #core::__private::NamedState { state: #new, name: #plan.state(#id) };));
        self.parts.fields.push((field.clone(), quote!(#core::__private::NamedState<#ty>)));
        let own = quote!(self.#field);
        self.parts.visit.extend(quote_spanned! {span_of(self.stream)=>
            { #check let state = &mut #own; __core::__private::NamedState::accept(state, visitor)?; }
        });
        self.lend(&field, ty, &quote!(self.#field.state))
    }

    fn refreshed(&mut self, call: &Call) -> TokenStream {
        let Self { writer, stream, at, .. } = *self;
        let (core, id, plan, span) = (writer.core, numbered("id", at), local("plan"), span_of(stream));
        let (name, planned_name) = (text(&stream.name), self.planned_name());
        let [key, row] = [0, 1].map(|at| types::living(&call.types[at], "'static"));
        let every = call.duration(Argument::Timeout).map(|every| writer.duration(every));
        let load = call.expr(Argument::Function).map(|load| writer.function(call, load));
        self.parts.build.extend(quote!(let #id = #plan.stream(#planned_name, &[], &[("refreshed", false)]);));
        let new = quote_spanned!(span=> plan.refreshed::<#key, #row>(#id, #every));
        let state = self.persist(&quote!(#core::__private::refreshed::RefreshedState<#row>), &new, &TokenStream::new());
        let key = writer.item_type(&call.types[0], false);
        let table = quote_spanned!(span=> __core::__private::refreshed::table::<#key, _, _, _, _>(tick, #state, #load));
        quote_spanned!(span=> let rdd = ::core::option::Option::Some(__core::__private::blame(#name, move || #table));)
    }

    /// Lends `place` to `compute`, and gives the name that it has there.
    fn lend(&mut self, field: &Ident, ty: &TokenStream, place: &TokenStream) -> TokenStream {
        self.needs.push(Need { name: field.clone(), ty: quote!(&'batch mut #ty), value: quote!(&mut #place) });
        quote!(#field)
    }

    fn fragment(&mut self, path: &ExprPath, streams: &[Chain], arguments: &[Expr]) -> TokenStream {
        let Self { writer, stream, at, .. } = *self;
        let [plan, visitor] = ["plan", "visitor"].map(local);
        let [id, field] = ["id", "fragment"].map(|name| numbered(name, at));
        let (name, blamed, span) = (self.planned_name(), text(&stream.name), span_of(stream));

        let ids = streams.iter().map(|chain| {
            let id = numbered("id", chain.root.stream);
            if chain.calls.is_empty() && chain.root.view == View::Records {
                quote!(#id)
            } else {
                writer.planned_stream("input", chain)
            }
        });
        // The pipeline's own closures may need a parameter too.
        let is_parameter = |path: &ExprPath| writer.values().any(|(_, parameter)| path.path.is_ident(&parameter.name));
        let arguments = arguments.iter().map(|argument| match (argument, crate::duration::Duration::read(argument)) {
            (Expr::Path(path), _) if is_parameter(path) => {
                quote_spanned!(path.span()=> #[allow(clippy::clone_on_copy)] ::core::clone::Clone::clone(&#path))
            }
            (_, Ok(duration)) => writer.duration(&duration),
            _ => quote!(#argument),
        });
        let new = quote_spanned!(span=> { let ids = [#(#ids),*]; #path::new(plan, ids, (#(#arguments,)*)) });
        self.parts.build.extend(quote!(let (#field, #id) = #plan.fragment(#name, |#plan| #new);));
        self.parts.fields.push((field.clone(), quote!(#path<'pipeline>)));
        self.parts.visit.extend(quote!(self.#field.visit(#visitor)?;));

        let fragment = self.lend(&field, &quote!(#path<'pipeline>), &quote!(self.#field));
        let inputs =
            streams.iter().map(|chain| writer.when_due(chain, &writer.chain(chain, Ending::anonymous(&blamed))));
        let declared = declared(&writer.item_type(&stream.item, false), span, span);
        quote_spanned! {span=>
            let inputs = (#(#inputs,)*);
            let (rdd, finish) = <#path<'pipeline>>::compute(#fragment, tick, inputs);
            let rdd = rdd.map(|rdd| #declared);
        }
    }

    /// A fragment's result has no name of its own: it goes by that of the stream that calls the fragment.
    fn planned_name(&self) -> String {
        let pipeline = self.writer.pipeline;
        let is_result = matches!(pipeline.form, Form::Fragment) && self.at + 1 == pipeline.streams.len();
        if is_result { String::new() } else { text(&self.stream.name) }
    }
}
