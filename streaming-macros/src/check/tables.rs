//! Tables. One is a stream whose records are its key groups, and which only `lookup` reads.

use syn::{Expr, Ident, Type, parse_quote};

use super::Checker;
use super::chain::ident;
use crate::model::{Chain, Definition, Given};

impl Checker {
    pub(super) fn table(&mut self, name: &Ident, [key, row]: [&Type; 2], expr: &Expr) -> usize {
        if let Some(call) = super::refreshed::call_of(expr) {
            return self.refreshed(name, [key, row], call);
        }
        self.stream(name, &parse_quote!(__core::__private::Table<'_, #key, #row>), expr)
    }

    /// A `let` is declared as a table just if it makes one.
    pub(super) fn fits_a_table(&mut self, name: &Ident, is_table: bool, definition: &Definition) {
        let last = if let Definition::Chain(chain) = definition { chain.calls.last() } else { None };
        match last.filter(|call| call.operator.name == "to_table") {
            Some(call) if !is_table => {
                self.error(&call.name, format!("`to_table` gives a table: write `let {name}: Table<Key, Row> =`"));
            }
            None if is_table => self.error(name, format!("`{name}` is a table, so its `let` ends in `.to_table()`")),
            _ => {}
        }
    }

    /// The argument of `lookup`.
    pub(super) fn use_table(&mut self, written: &Expr) -> Option<Given> {
        let advice = "`lookup` takes the name of a `let name: Table<Key, Row> = changes.to_table();`";
        let written = if let Expr::Reference(reference) = written { &reference.expr } else { written };
        let Some(name) = ident(written) else {
            self.excuse(written);
            return self.refuse(written, advice);
        };
        let chain = self.use_stream(name)?;
        match self.streams[chain.root.stream].definition {
            _ if self.is_table(&chain) => Some(Given::Stream(chain)),
            Definition::Broken => None,
            _ => self.refuse(name, format!("`{name}` is not a table: {advice}")),
        }
    }

    /// The chain that a name stands for where a stream is needed.
    pub(super) fn use_records(&mut self, name: &Ident) -> Option<Chain> {
        let chain = self.use_stream(name)?;
        if self.is_table(&chain) {
            return self
                .refuse(name, format!("`{name}` is a table, not a stream: read it with `pairs.lookup({name})`"));
        }
        Some(chain)
    }

    fn is_table(&self, chain: &Chain) -> bool {
        self.streams[chain.root.stream].table().is_some()
    }
}
