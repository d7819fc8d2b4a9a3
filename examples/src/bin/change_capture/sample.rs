//! Customers who move or leave, and their orders.

use std::io::{self, Write};

use streaming_core::kafka::Message;

use crate::{Customer, Enriched, Order};

const CUSTOMERS: [(&str, &str); 6] =
    [("c1", "Ada"), ("c2", "Bao"), ("c3", "Cleo"), ("c4", "Dev"), ("c5", "Eli"), ("c6", "Femi")];

/// Each customer, then some moves, and at last the first customer's deletion.
pub fn changes(moves: u64) -> Vec<Message<'static, &'static str, Customer<'static>>> {
    let mut random = fastrand::Rng::with_seed(1);
    let rows = CUSTOMERS.into_iter().cycle().take(CUSTOMERS.len() + moves as usize);
    let rows =
        rows.map(|(id, name)| (id, Some(Customer { name, country: ["BR", "DE", "JP", "KE"][random.usize(..4)] })));
    rows.chain([(CUSTOMERS[0].0, None)]).map(|(id, customer)| Message::new(Some(id), customer)).collect()
}

pub fn orders(count: u64) -> Vec<Order<'static>> {
    let mut random = fastrand::Rng::with_seed(2);
    let order =
        |id| Order { id, customer: CUSTOMERS[random.usize(..CUSTOMERS.len())].0, cents: random.u64(100..20_000) };
    (1..=count).map(order).collect()
}

pub fn print((key, Enriched { id, cents, customer }): (&str, Enriched<'_>)) -> io::Result<()> {
    match customer {
        Some(Customer { name, country }) => {
            writeln!(io::stdout(), "{key}: order {id}, {cents} cents, {name} in {country}")
        }
        None => writeln!(io::stdout(), "{key}: order {id}, {cents} cents, no such customer"),
    }
}
