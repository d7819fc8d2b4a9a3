//! The settings of `map_async`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::state::State;
use super::{Writer, local, numbered, option};
use crate::model::Call;
use crate::operators::Argument;

impl Writer<'_> {
    pub(super) fn calls(&self, at: usize, call: &Call) -> State {
        let (core, plan, id) = (self.core, local("plan"), numbered("id", at));
        let [concurrency, retries] =
            [Argument::Count, Argument::Value].map(|kind| option(call.expr(kind).map(ToTokens::to_token_stream)));
        let timeout = option(call.duration(Argument::Timeout).map(|timeout| self.duration(timeout)));
        let new = quote!(#plan.calls(#id, #concurrency, #timeout, #retries));
        State { ty: quote!(#core::__private::Calls), new, check: TokenStream::new() }
    }
}
