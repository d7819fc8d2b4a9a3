//! What a name refers to, and what was meant if it refers to nothing.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr, Ident};

use super::{Checker, Meaning, chain};
use crate::model::{Chain, Role, Root, View};
use crate::operators::{self, OF_RDDS, OPERATORS, Operator};
use crate::parse::UNFINISHED;

impl Checker {
    /// The chain that `name` stands for.
    pub(super) fn use_stream(&mut self, name: &Ident) -> Option<Chain> {
        let Some(known) = self.names.get_mut(name) else {
            let message = if self.later.contains(name) {
                self.incomplete = true;
                format!("`{name}` is not defined yet: move its `let` above this, since streams cannot form a cycle")
            } else {
                let is_stream = |meaning: &Meaning| !matches!(meaning, Meaning::Parameter(_));
                format!(
                    "there is no stream `{name}`{}",
                    self.suggest(name, is_stream, "declare it as a parameter or with `let`")
                )
            };
            return self.refuse(name, message);
        };
        let was_used = std::mem::replace(&mut known.used, true);
        match &known.meaning {
            &Meaning::Stream(stream) => {
                self.streams[stream].uses += 1;
                Some(Chain { root: Root { stream, view: View::Records, written: name.clone() }, calls: Vec::new() })
            }
            Meaning::Alias(chain) if !was_used => Some(chain.clone()),
            Meaning::Alias(_) => {
                self.refuse(name, format!("`{name}` is used twice, so it needs a type: `let {name}: DStream<..> =`"))
            }
            Meaning::Parameter(_) => {
                self.refuse(name, format!("`{name}` is not a stream: an input has the type `DStream<Record>`"))
            }
            Meaning::Broken => None,
        }
    }

    /// The parameter that `written` names, if it is a sink that nothing else writes to.
    pub(super) fn use_sink(&mut self, written: &Expr) -> Option<usize> {
        let advice = "declare it as a parameter, `out: Sink<Record>`";
        let Some(name) = chain::ident(written) else {
            self.excuse(written);
            return self.refuse(written, format!("`write_to` takes a sink's name: {advice}"));
        };
        let Some(known) = self.names.get_mut(name) else {
            let hint = self.suggest(name, |meaning| matches!(meaning, Meaning::Parameter(_)), advice);
            return self.refuse(name, format!("there is no sink `{name}`{hint}"));
        };
        match (&known.meaning, std::mem::replace(&mut known.used, true)) {
            (&Meaning::Parameter(at), false) if self.parameters[at].role == Role::Sink => Some(at),
            (&Meaning::Parameter(at), true) if self.parameters[at].role == Role::Sink => {
                self.refuse(name, format!("`{name}` already has an output: `union` the streams, or add another sink"))
            }
            _ => self.refuse(name, format!("`{name}` is not a sink: {advice}")),
        }
    }

    pub(super) fn operator(&mut self, name: &Ident) -> Option<&'static Operator> {
        let written = name.to_string();
        operators::find(&written).or_else(|| {
            self.unknown_operators.push(name.clone());
            let message = if name == UNFINISHED {
                "expected an operator after this `.`".to_owned()
            } else if let Some((within, _)) = OF_RDDS.iter().find(|(_, names)| names.contains(&written.as_str())) {
                format!("`{name}` works on one batch: write `.{within}(|rdd| rdd.{name}(..))`")
            } else {
                let nearest = nearest(&written, OPERATORS.iter().map(|operator| operator.name.to_owned()));
                let hint = nearest
                    .map_or("the guide lists them all".to_owned(), |nearest| format!("did you mean `{nearest}`?"));
                format!("there is no operator `{name}`: {hint}")
            };
            self.refuse(name, message)
        })
    }

    /// Whether `expr` is a stream, or operators called on one.
    pub(super) fn is_stream(&self, expr: &Expr) -> bool {
        chain::ident(chain::unchain(expr).0).is_some_and(|name| self.names_a_stream(name))
    }

    /// Whether `expr` cannot have been meant as a stream.
    pub(super) fn is_value(&self, expr: &Expr) -> bool {
        let root = chain::unchain(expr).0;
        chain::ident(root).is_none()
            && !chain::is_unread(root)
            && !words(root).iter().any(|word| self.names_a_stream(word))
    }

    /// Whether `name` was declared by a `let` that has been refused.
    pub(super) fn is_refused(&self, name: &Ident) -> bool {
        self.later.contains(name) && self.names.get(name).is_some_and(|known| matches!(known.meaning, Meaning::Broken))
    }

    fn names_a_stream(&self, name: &Ident) -> bool {
        self.names
            .get(name)
            .map_or_else(|| self.later.contains(name), |known| !matches!(known.meaning, Meaning::Parameter(_)))
    }

    /// Counts every name in code that could not be read as used, since it may have been meant to be.
    pub(super) fn excuse(&mut self, code: impl ToTokens) {
        for name in words(code) {
            self.names.get_mut(&name).into_iter().for_each(|known| known.used = true);
        }
    }

    /// The end of a message about an unknown name. The name that was probably meant counts as used.
    fn suggest(&mut self, name: &Ident, fits: impl Fn(&Meaning) -> bool, otherwise: &str) -> String {
        let candidates = self.order.iter().filter(|known| fits(&self.names[*known].meaning));
        let Some(nearest) = nearest(&name.to_string(), candidates.cloned()) else {
            self.incomplete = true;
            return format!(": {otherwise}");
        };
        self.excuse(&nearest);
        format!(": did you mean `{nearest}`?")
    }
}

/// Every identifier in `code`.
pub(super) fn words(code: impl ToTokens) -> Vec<Ident> {
    let within = |token| match token {
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Ident(word) => vec![word],
        _ => Vec::new(),
    };
    code.into_token_stream().into_iter().flat_map(within).collect()
}

/// The candidate that is spelled most like `name`, letter case and underscores aside, if any is close.
fn nearest<T: ToString>(name: &str, candidates: impl Iterator<Item = T>) -> Option<T> {
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    let scored = candidates.map(|candidate| {
        (strsim::normalized_damerau_levenshtein(&plain(name), &plain(&candidate.to_string())), candidate)
    });
    scored
        .filter(|(score, _)| *score >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, candidate)| candidate)
}
