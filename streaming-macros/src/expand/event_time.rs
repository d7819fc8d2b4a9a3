//! The state of `event_time` and of the windows in event time.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Type;

use super::state::State;
use super::{Writer, local, numbered, option, ours};
use crate::model::{Call, Given};
use crate::operators::{Argument, Keeps};
use crate::types;

impl Writer<'_> {
    pub(super) fn event_clock(&self, at: usize, call: &Call) -> State {
        let (core, plan, id) = (self.core, local("plan"), numbered("id", at));
        let lateness = call.duration(Argument::Lateness).map(|lateness| self.duration(lateness));
        let idle_after = option(call.duration(Argument::Timeout).map(|timeout| self.duration(timeout)));
        let closes = call.modifier("close_when_idle").is_some();
        let new = quote!(#plan.event_clock(#id, #lateness, #idle_after, #closes));
        State { ty: quote!(#core::__private::EventClock), new, check: TokenStream::new() }
    }

    /// The key and the value of a window's results, which are `(key, (Window, value))` or `(Window, value)`.
    pub(super) fn windowed_types(&self, is_keyed: bool, item: &Type) -> (Type, Type) {
        let (first, second) = self.key_and_value(Keeps::ReductionByKey, item);
        if is_keyed {
            (first, self.key_and_value(Keeps::ReductionByKey, &second).1)
        } else {
            (syn::parse_quote!(()), second)
        }
    }

    /// The type of a window's state, its constructor, and the argument of that.
    pub(super) fn windows(&self, at: usize, call: &Call, value: &Type) -> (TokenStream, TokenStream, TokenStream) {
        let Some(Given::Windows(kind, durations)) = call.argument(Argument::Windows) else { return Default::default() };
        let (core, plan, id, span) = (self.core, local("plan"), numbered("id", at), ours(call.name.span()));
        let (value, is_early) = (types::living(value, "'static"), call.modifier("early_results").is_some());
        let durations = durations.iter().map(|duration| self.duration(duration));
        let setting = quote!(#plan.#kind(#id, #(#durations),*), #is_early);
        (
            quote!(#core::__private::EventWindows<#value>),
            quote_spanned!(span=> event_windows::<__Key, __Value>),
            setting,
        )
    }
}
