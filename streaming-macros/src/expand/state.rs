//! The type of a stateful stream's state, and how it is made.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Type, parse_quote};

use super::{Writer, local, numbered, ours};
use crate::model::Call;
use crate::operators::{Argument, Keeps};
use crate::types;

pub struct State {
    pub ty: TokenStream,
    /// An expression, which may use the plan, the stream's id and its frame.
    pub new: TokenStream,
    /// Statements that go before all code that needs the state to be storable.
    ///
    /// Within a function or closure the compiler reports an unmet bound once for a span, and cargo drops errors that
    /// read the same. So these make one error of three.
    pub check: TokenStream,
}

impl Writer<'_> {
    pub(super) fn state(&self, at: usize, call: &Call, keeps: Keeps) -> State {
        let item = &self.pipeline.streams[at].item;
        let span = ours(call.name.span());
        let core = self.core_at(span);
        let private = quote_spanned!(span=> #core::__private);
        let (plan, id, frame) = (local("plan"), numbered("id", at), numbered("frame", at));
        let (key, value) = match keeps {
            Keeps::WrittenTypes => (call.types[0].clone(), call.types[1].clone()),
            Keeps::Windows { is_keyed } => self.windowed_types(is_keyed, item),
            _ => self.key_and_value(keeps, item),
        };
        let [item, key, value] = [item, &key, &value].map(|ty| types::living(ty, "'static"));

        let by_key = (quote!(#key), quote!(#value));
        let records = |record| {
            let new = quote_spanned!(span=> RecordWindow::new::<__Key>);
            (quote!(#private::RecordWindow), new, quote!(#frame), (record, quote!(())))
        };
        let (ty, new, setting, (key, value)) = match keeps {
            Keeps::Lent => {
                let owned = owned(&item);
                return State {
                    ty: quote!(::std::vec::Vec<::std::vec::Vec<#owned>>),
                    new: quote!(::std::vec::Vec::new()),
                    check: TokenStream::new(),
                };
            }
            Keeps::Answers => return self.calls(at, call),
            Keeps::Held(holds) => return self.holding(at, call, holds),
            Keeps::Watermark => return self.event_clock(at, call),
            Keeps::Windows { .. } => {
                let (ty, new, setting) = self.windows(at, call, &value);
                (ty, new, setting, by_key)
            }
            Keeps::Records => records(quote!(#item)),
            Keeps::RecordsToGroup => records(quote!((#key, <#value as ::core::iter::IntoIterator>::Item))),
            _ if self.reduces_borrowed_values(keeps, &self.pipeline.streams[at].item) => {
                records(quote!((#key, #value)))
            }
            Keeps::Reduction | Keeps::ReductionByKey => (
                quote!(#private::ReducedWindow<#value>),
                quote_spanned!(span=> reduced_window::<__Key, __Value>),
                quote!(#frame),
                by_key,
            ),
            Keeps::ValueByKey | Keeps::WrittenTypes => {
                let timeout = call.duration(Argument::Timeout).map(|timeout| self.duration(timeout));
                let timeout = super::option(timeout.map(|timeout| quote!(#plan.duration(#id, "timeout", #timeout))));
                (
                    quote!(#private::KeyedState<#value>),
                    quote_spanned!(span=> keyed_state::<__Key, __Value>),
                    timeout,
                    by_key,
                )
            }
        };
        let check = quote_spanned! {span=>
            type __Key = #key;
            type __Value = #value;
            let _ = || __core::__private::unbuilt::<()>().map(__core::__private::keeps::<__Key, __Value, _>);
        };
        State { new: quote_spanned!(span=> { #check __core::__private::#new(#setting) }), ty, check }
    }

    /// The two halves of a stateful stream's records. Those of a plain reduction have the key `()`.
    pub(super) fn key_and_value(&self, keeps: Keeps, item: &Type) -> (Type, Type) {
        let core = self.core;
        match (keeps, types::bare(item)) {
            (Keeps::Reduction, _) => (parse_quote!(()), item.clone()),
            (_, Type::Tuple(pair)) if pair.elems.len() == 2 => (pair.elems[0].clone(), pair.elems[1].clone()),
            _ => (parse_quote!(<#item as #core::rdd::Pair>::Key), parse_quote!(<#item as #core::rdd::Pair>::Value)),
        }
    }

    pub(super) fn reduces_borrowed_values(&self, keeps: Keeps, item: &Type) -> bool {
        matches!(keeps, Keeps::Reduction | Keeps::ReductionByKey) && types::borrows(&self.key_and_value(keeps, item).1)
    }
}

/// What `by_ref` must hold to lend the reference `item`.
fn owned(item: &Type) -> TokenStream {
    let Type::Reference(reference) = types::bare(item) else { return quote!(#item) };
    match types::bare(&reference.elem) {
        Type::Path(path) if path.path.is_ident("str") => quote!(::std::string::String),
        Type::Slice(syn::TypeSlice { elem, .. }) => quote!(::std::vec::Vec<#elem>),
        other => quote!(#other),
    }
}
