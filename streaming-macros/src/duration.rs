//! Durations: literals such as `30s`, which are checked now, and expressions, which `start` checks.

use syn::{Error, Expr, ExprLit, Lit};

const UNITS: [(&str, u64); 6] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

#[derive(Clone)]
pub struct Duration {
    pub written: Expr,
    /// A literal's value.
    pub millis: Option<u64>,
}

impl Duration {
    pub fn read(written: &Expr) -> syn::Result<Self> {
        if let Expr::Group(group) = written {
            return Self::read(&group.expr);
        }
        let Expr::Lit(ExprLit { lit, .. }) = written else {
            return Ok(Self { written: written.clone(), millis: None });
        };
        let error = |message| Error::new_spanned(written, message);
        let (digits, suffix) = match lit {
            Lit::Int(number) => (number.base10_digits(), number.suffix()),
            Lit::Float(number) => (number.base10_digits(), number.suffix()),
            _ => ("", ""),
        };
        let (Ok(number), Some((_, unit))) = (digits.parse::<f64>(), UNITS.iter().find(|(name, _)| *name == suffix))
        else {
            return Err(error("a duration is a number with a unit: `500ms`, `30s`, `5min`, `2h` or `1d`"));
        };
        let millis = number * *unit as f64;
        if millis <= 0.0 {
            Err(error("a duration must not be zero"))
        } else if millis > 36_500.0 * 86_400_000.0 {
            Err(error("a duration must not be over `36500d`"))
        } else if (millis - millis.round()).abs() > 1e-4 || millis < 0.5 {
            Err(error("a duration must be a whole number of milliseconds"))
        } else {
            Ok(Self { written: written.clone(), millis: Some(millis.round() as u64) })
        }
    }
}

/// `millis` as a user would write it.
pub fn spelled(millis: u64) -> String {
    let (name, unit) = UNITS.into_iter().find(|&(_, unit)| millis.is_multiple_of(unit)).unwrap_or(("ms", 1));
    format!("{}{name}", millis / unit)
}
