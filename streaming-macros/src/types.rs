//! Reads and rewrites the types that users write.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Ident, Lifetime, PathArguments, Type};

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

/// The `K` and `V` of a type that ends in `Table<K, V>`.
pub fn table(ty: &Type) -> Option<[&Type; 2]> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Table")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let types = arguments.args.iter().filter_map(|it| if let GenericArgument::Type(ty) = it { Some(ty) } else { None });
    types.collect::<Vec<_>>().try_into().ok()
}

/// Whether the macro wrote `ty`, and not the user.
pub fn is_ours(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.first().is_some_and(|first| first.ident == "__core"))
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
    let mut ty = ty.clone();
    Relabel(|_: &Lifetime| Lifetime::new(lifetime, Span::call_site())).visit_type_mut(&mut ty);
    ty
}

/// A parameter's type, and the lifetimes made for it: one for each that is elided, as Rust has it.
///
/// The outermost reference can always be shortened, so it lasts for `'pipeline`.
pub fn living_apart(ty: &Type, parameter: &Ident) -> (Type, Vec<Lifetime>) {
    let (mut ty, mut own) = (bare(ty).clone(), Vec::new());
    let mut is_outermost =
        matches!(&ty, Type::Reference(outer) if outer.lifetime.as_ref().is_none_or(|it| it.ident != "static"));
    Relabel(|written: &Lifetime| {
        if std::mem::take(&mut is_outermost) || written.ident != "_" {
            return Lifetime::new("'pipeline", Span::call_site());
        }
        let name = format!("'{}_{}", parameter.unraw(), own.len() + 1);
        let lifetime = Lifetime::new(&name, Span::call_site().located_at(parameter.span()));
        own.push(lifetime.clone());
        lifetime
    })
    .visit_type_mut(&mut ty);
    (ty, own)
}

/// Whether `ty` has a lifetime other than `'static`.
pub fn borrows(ty: &Type) -> bool {
    let mut borrows = false;
    Relabel(|written: &Lifetime| {
        borrows = true;
        written.clone()
    })
    .visit_type_mut(&mut ty.clone());
    borrows
}

/// Replaces each lifetime but `'static`, in the order written. An elided one is shown as `'_`.
struct Relabel<F>(F);

impl<F: FnMut(&Lifetime) -> Lifetime> VisitMut for Relabel<F> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = self.0(lifetime);
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| Lifetime::new("'_", Span::call_site()));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    // The lifetimes of a function's signature are its own.
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
}

/// Whether it is written as a number or the like. A name in capitals may stand for anything.
pub fn is_primitive(ty: &Type) -> bool {
    let Type::Path(path) = bare(ty) else { return false };
    path.path.get_ident().is_some_and(|name| name.to_string().starts_with(char::is_lowercase))
}
