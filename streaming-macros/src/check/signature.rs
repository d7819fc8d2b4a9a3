//! The function's attributes, parameters and result.

use syn::{Expr, FnArg, ItemFn, Pat, ReturnType, Type, parse_quote};

use super::{Checker, Meaning};
use crate::duration::Duration;
use crate::model::{Definition, Form, Parameter, Role};
use crate::types;

/// The records that a fragment returns.
pub fn result_type(function: &ItemFn) -> Option<&Type> {
    let ReturnType::Type(_, ty) = &function.sig.output else { return None };
    types::argument_of("DStream", ty)
}

impl Checker {
    pub(super) fn signature(&mut self, function: &ItemFn) -> Option<Form> {
        let signature = &function.sig;
        self.is_fragment = result_type(function).is_some();
        if let Some(asyncness) = signature.asyncness {
            self.error(asyncness, "this function only builds the graph: remove `async`");
        }
        if let (ReturnType::Type(_, ty), false) = (&signature.output, self.is_fragment) {
            self.error(ty, "a pipeline returns nothing, and a fragment returns a `DStream<Record>`");
        }
        let interval = self.interval(function);

        let errors = self.errors.len();
        if !signature.generics.params.is_empty() {
            let message = "a pipeline has no generics: write a borrowed record as `&str` or `Record<'_>`";
            self.error(&signature.generics, message);
        } else if let Some(clause) = &signature.generics.where_clause {
            self.error(clause, "a pipeline has no generics: remove this");
        }
        signature.inputs.iter().for_each(|parameter| self.parameter(parameter, interval.millis));
        if self.streams.is_empty() && self.errors.len() == errors {
            self.error(&signature.ident, "this has no input: add a parameter such as `lines: DStream<&str>`");
        }
        let form = if self.is_fragment { Form::Fragment } else { Form::Whole { interval: Box::new(interval) } };
        (self.errors.len() == errors).then_some(form)
    }

    /// The batch interval, or else one that nothing is known of.
    fn interval(&mut self, function: &ItemFn) -> Duration {
        let mut batches = function.attrs.iter().filter(|attribute| attribute.path().is_ident("batch"));
        let interval = match (batches.next(), batches.next(), self.is_fragment) {
            (None, _, true) => None,
            (Some(batch), _, true) => {
                self.refuse(batch, "a fragment runs in its caller's batches: remove `#[batch(..)]`")
            }
            (None, _, false) => {
                self.refuse(&function.sig.ident, "a pipeline needs a batch interval: add `#[batch(1s)]`")
            }
            (_, Some(second), false) => self.refuse(second, "a pipeline has one batch interval: remove this"),
            (Some(batch), None, false) => match batch.parse_args::<Expr>() {
                Ok(interval) => self.duration(&interval),
                Err(_) => self.refuse(batch, "write the batch interval as `#[batch(1s)]`"),
            },
        };
        interval.unwrap_or_else(|| Duration { written: parse_quote!(::core::time::Duration::MAX), millis: None })
    }

    pub(super) fn duration(&mut self, written: &Expr) -> Option<Duration> {
        Duration::read(written).map_err(|error| self.errors.push(error)).ok()
    }

    fn parameter(&mut self, parameter: &FnArg, interval: Option<u64>) {
        let named = if let FnArg::Typed(typed) = parameter
            && let Pat::Ident(pattern) = &*typed.pat
        {
            Some((pattern, &*typed.ty))
        } else {
            None
        };
        let Some((pattern, ty)) = named else { return self.error(parameter, "a parameter is written `name: Type`") };
        let name = &pattern.ident;
        let is_unique = matches!(types::bare(ty), Type::Reference(reference) if reference.mutability.is_some());
        let (role, ty) = if let Some(item) = types::argument_of("DStream", ty) {
            (Role::Input(self.add_stream(name, item, Definition::Input, interval)), item)
        } else if let Some(item) = types::argument_of("Sink", ty) {
            (Role::Sink, item)
        } else {
            (if pattern.mutability.is_some() || is_unique { Role::Mutable } else { Role::Shared }, ty)
        };

        let mut meaning = if let Role::Input(stream) = role {
            Meaning::Stream(stream)
        } else {
            Meaning::Parameter(self.parameters.len())
        };
        if self.is_fragment && matches!(role, Role::Sink | Role::Mutable) {
            self.error(
                parameter,
                "a fragment has no outputs, and so no sink or `mut` parameter: move this to the pipeline",
            );
            meaning = Meaning::Broken;
        }
        if self.is_fragment && matches!(types::bare(ty), Type::ImplTrait(_)) {
            self.error(ty, "a fragment's parameter needs a type with a name, such as `fn(&str) -> bool`");
        }
        self.declare(name, meaning);
        self.parameters.push(Parameter { name: name.clone(), ty: ty.clone(), role, is_passed_on: false });
    }
}
