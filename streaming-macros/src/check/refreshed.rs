//! `let name: Table<Key, Row> = refreshed(interval, load);`

use syn::{Expr, ExprCall, Ident, Type, parse_quote};

use super::Checker;
use super::chain::{bare, ident};
use crate::model::{Call, Definition, Given};
use crate::operators::{Argument, LOCAL_LOOKUP, REFRESHED};

/// The call, if `expr` is one of `refreshed`.
pub(super) fn call_of(expr: &Expr) -> Option<(&Ident, &ExprCall)> {
    let Expr::Call(call) = bare(expr) else { return None };
    Some((ident(&call.func).filter(|name| *name == REFRESHED.name)?, call))
}

impl Checker {
    pub(super) fn refreshed(
        &mut self,
        name: &Ident,
        [key, row]: [&Type; 2],
        (function, call): (&Ident, &ExprCall),
    ) -> usize {
        let (errors, form) = (self.errors.len(), REFRESHED.forms[0]);
        if crate::types::borrows(row) {
            self.error(
                row,
                "a refreshed table outlives its batch, so its rows cannot borrow: keep `String` for `&str`",
            );
        }
        let arguments = if call.args.len() == form.len() {
            let given = |(&kind, expr)| Some((kind, self.argument(&REFRESHED, kind, expr)?));
            form.iter().zip(&call.args).map(given).collect()
        } else {
            self.excuse(call);
            self.refuse(function, format!("`refreshed` takes 2 arguments: write `refreshed({})`", REFRESHED.usage))
        };
        let types = vec![key.clone(), row.clone()];
        let call =
            |arguments| Call { operator: &REFRESHED, name: function.clone(), types, arguments, modifiers: Vec::new() };
        let definition = arguments
            .filter(|_| self.errors.len() == errors)
            .map(call)
            .map_or(Definition::Broken, Definition::Refreshed);
        let item = match definition {
            // A `lookup` takes a broken table for one of `to_table`.
            Definition::Broken => parse_quote!(__core::__private::Table<'_, #key, #row>),
            _ => parse_quote!(__core::__private::refreshed::Table<'_, #key, #row>),
        };
        self.add_stream(name, &item, definition, None)
    }

    /// Every process holds all of a refreshed table, so a `lookup` in one starts no stage.
    pub(super) fn localized(&self, mut call: Call) -> Call {
        if let Some(Given::Stream(table)) = call.argument(Argument::Table)
            && let Definition::Refreshed(_) = self.streams[table.root.stream].definition
        {
            call.operator = &LOCAL_LOOKUP;
        }
        call
    }
}
