//! Reads and rewrites the types that users write.

use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Lifetime, PathArguments, Type};

/// The `T` of `wrapper<T>`.
pub fn argument_of<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first() {
        Some(GenericArgument::Type(argument)) if arguments.args.len() == 1 => Some(argument),
        _ => None,
    }
}

/// `ty` without parentheses, those that `macro_rules!` leaves included.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        ty => ty,
    }
}

/// `ty` with `lifetime` for each of its own but `'static`.
pub fn living(ty: &Type, lifetime: &str) -> Type {
    Relabel::apply(ty, lifetime).0
}

/// Whether `ty` has a lifetime other than `'static`.
pub fn borrows(ty: &Type) -> bool {
    Relabel::apply(ty, "'_").1
}

struct Relabel {
    lifetime: Lifetime,
    changed: bool,
}

impl Relabel {
    fn apply(ty: &Type, lifetime: &str) -> (Type, bool) {
        let (mut ty, mut relabel) =
            (ty.clone(), Self { lifetime: Lifetime::new(lifetime, Span::call_site()), changed: false });
        relabel.visit_type_mut(&mut ty);
        (ty, relabel.changed)
    }
}

impl VisitMut for Relabel {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = self.lifetime.clone();
            self.changed = true;
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.lifetime.clone());
        visit_mut::visit_type_reference_mut(self, reference);
    }

    // The lifetimes of a function's signature are its own.
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
}
