//! What counts as suspicious.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use streaming_core::{Time, TimedState};

const SMALL_CENTS: u64 = 100;
const LARGE_CENTS: u64 = 50_000;
/// How soon after a small payment a large one is suspicious.
const SOON: Duration = Duration::from_secs(60);
const TIME_TO_PAY: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    pub user: u64,
    pub kind: Kind,
    pub order: u64,
    pub cents: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Order,
    Payment,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    SmallThenLarge,
    Unpaid,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Alert {
    pub reason: Reason,
    #[serde(flatten)]
    pub event: Event,
}

/// What is still open for one user.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    small_payment: Option<Time>,
    unpaid: Vec<Event>,
}

/// Takes in one event of a user or, without one, a timer.
pub fn check(event: Option<Event>, state: &mut TimedState<'_, Account, Alert>) {
    let (now, mut account) = (state.time(), state.remove().unwrap_or_default());
    match event {
        Some(order @ Event { kind: Kind::Order, .. }) => {
            account.unpaid.push(order);
            state.set_timer(now + TIME_TO_PAY);
        }
        Some(payment) => {
            account.unpaid.retain(|order| order.order != payment.order);
            if payment.cents <= SMALL_CENTS {
                account.small_payment = Some(now);
                state.set_timer(now + SOON);
            } else if payment.cents >= LARGE_CENTS && account.small_payment.is_some() {
                state.emit(Alert { reason: Reason::SmallThenLarge, event: payment });
            }
        }
        None => {
            account.small_payment.take_if(|time| *time + SOON <= now);
            for order in account.unpaid.extract_if(.., |order| order.time + TIME_TO_PAY <= now) {
                state.emit(Alert { reason: Reason::Unpaid, event: order });
            }
        }
    }
    if account.small_payment.is_some() || !account.unpaid.is_empty() {
        state.update(account);
    }
}
