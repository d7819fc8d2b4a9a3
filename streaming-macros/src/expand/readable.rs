//! What lets a running pipeline's state be read by the structs of its streams.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Type;

use super::{Writer, text};
use crate::model::{Definition, Stream};
use crate::operators::{Holds, Keeps};
use crate::types;

impl Writer<'_> {
    /// The types are the trait's parameters, since a public struct's associated types could not be private ones.
    pub(super) fn readable(&self) -> TokenStream {
        let (core, pipeline) = (self.core, text(&self.pipeline.name));
        let readable = |(at, stream): (usize, &Stream)| {
            let (key, value) = self.read_as(stream)?;
            let (key, value) = (types::living(&key, "'key"), types::living(&value, "'static"));
            let (path, name) = (self.struct_path(at), text(&stream.name));
            Some(quote! {
                #[allow(unused_lifetimes, single_use_lifetimes, clippy::extra_unused_lifetimes)]
                impl<'key> #core::Readable<#key, #value> for #path {
                    fn address(&self) -> #core::__private::Address {
                        #core::__private::Address::new(#pipeline, #name)
                    }
                }
            })
        };
        self.pipeline.streams.iter().enumerate().filter_map(readable).collect()
    }

    /// The key of a stream's state, and what a read gives for one.
    fn read_as(&self, stream: &Stream) -> Option<(Type, Type)> {
        if let Definition::Refreshed(call) = &stream.definition {
            return Some((call.types[0].clone(), call.types[1].clone()));
        }
        let (call, keeps) = stream.stateful()?;
        match keeps {
            Keeps::WrittenTypes => Some((call.types[0].clone(), call.types[1].clone())),
            Keeps::ValueByKey => Some(self.key_and_value(keeps, &stream.item)),
            Keeps::Held(Holds::Timers) => Some((call.types[0].clone(), call.types[2].clone())),
            // A reader cannot borrow from the table.
            Keeps::Held(Holds::Rows) => {
                stream.table().filter(|[_, row]| !types::borrows(row)).map(|[key, row]| (key.clone(), row.clone()))
            }
            Keeps::Windows { is_keyed } => {
                let (core, (key, value)) = (self.core, self.windowed_types(is_keyed, &stream.item));
                Some((key, syn::parse_quote!(::std::vec::Vec<(#core::Window, #value)>)))
            }
            _ => None,
        }
    }
}
