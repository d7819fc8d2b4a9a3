//! The rounds of one [`Link`], as a timely dataflow whose timestamps are the rounds' numbers.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;
use std::thread::Thread;

use crossbeam::channel::{self, Receiver, Sender};
use timely::Accountable;
use timely::bytes::arc::{Bytes, BytesMut};
use timely::communication::Push;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};
use timely::dataflow::operators::Operator;
use timely::worker::Worker;

use crate::peers::Link;
use crate::{Error, Result};

/// Packets travel in parcels of this size. They fit timely's buffers, which would otherwise grow to the largest
/// packet, and the first is on its way while the next is copied.
const PARCEL_BYTES: usize = 128 << 10;

/// The far end of a [`Link`].
pub(super) struct Ends {
    outgoing: Receiver<Vec<Vec<u8>>>,
    incoming: Sender<Result<Vec<Vec<u8>>>>,
}

impl Ends {
    /// With what makes the link, once its carrier is known.
    pub fn new() -> (Self, impl FnOnce(Thread) -> Link) {
        let ((to_lane, outgoing), (incoming, from_lane)) = (channel::unbounded(), channel::unbounded());
        (Self { outgoing, incoming }, |carrier| Link { outgoing: to_lane, incoming: from_lane, carrier })
    }
}

pub(super) struct Lane {
    index: usize,
    /// `None` once the lane has failed.
    ends: Option<Ends>,
    input: InputHandle<u64, CapacityContainerBuilder<Parcel>>,
    inboxes: Rc<RefCell<Vec<Inbox>>>,
}

/// What has come from one peer.
#[derive(Clone, Default)]
struct Inbox {
    packets: VecDeque<Vec<u8>>,
    partial: Vec<u8>,
}

impl Lane {
    pub fn new(worker: &mut Worker, ends: Ends) -> Self {
        let inboxes = Rc::new(RefCell::new(vec![Inbox::default(); worker.peers()]));
        let (mut input, filled) = (InputHandle::new(), Rc::clone(&inboxes));
        worker.dataflow(|scope| {
            input.to_stream(scope).sink(DistributorPact(|_| ByAddress), "rounds", move |(parcels, _)| {
                parcels.for_each(|_, parcel: &mut Parcel| filled.borrow_mut()[parcel.from].add(std::mem::take(parcel)));
            });
        });
        Self { index: worker.index(), ends: Some(ends), input, inboxes }
    }

    /// Sends the rounds that the core has begun.
    pub fn send(&mut self) {
        let from = self.index;
        for packets in self.ends.iter().flat_map(|ends| ends.outgoing.try_iter()) {
            for (to, packet) in packets.into_iter().enumerate().filter(|&(to, _)| to != from) {
                let (length, mut rest) = (packet.len(), BytesMut::from(packet).freeze());
                for _ in 0..length.div_ceil(PARCEL_BYTES).max(1) {
                    let bytes = Some(rest.extract_to(PARCEL_BYTES.min(rest.len())));
                    self.input.send_batch(&mut Parcel { from, to, length, bytes });
                }
            }
            self.input.advance_to(self.input.time() + 1);
        }
    }

    /// Hands over each round that has a packet from every peer. Waiting for the frontier would take a second trip,
    /// since that moves only when all have reported what they received.
    pub fn deliver(&mut self) {
        while self.awaited().next().is_none() {
            let mut inboxes = self.inboxes.borrow_mut();
            let packets = inboxes.iter_mut().map(|inbox| inbox.packets.pop_front().unwrap_or_default()).collect();
            self.ends.as_ref().map(|ends| ends.incoming.send(Ok(packets)));
        }
    }

    /// The peers whose packet the next round lacks.
    pub fn awaited(&self) -> impl Iterator<Item = usize> {
        let count = self.inboxes.borrow().len();
        (0..count).filter(|&peer| peer != self.index && self.inboxes.borrow()[peer].packets.is_empty())
    }

    pub fn has_failed(&self) -> bool {
        self.ends.is_none()
    }

    /// Fails the next round, unless the lane has failed before.
    pub fn fail(&mut self, error: Error) {
        self.ends.take().map(|ends| ends.incoming.send(Err(error)));
    }
}

impl Inbox {
    fn add(&mut self, Parcel { length, bytes, .. }: Parcel) {
        self.partial.reserve_exact(length - self.partial.len());
        self.partial.extend_from_slice(bytes.as_deref().unwrap_or_default());
        if self.partial.len() == length {
            self.packets.push_back(std::mem::take(&mut self.partial));
        }
    }
}

/// A part of a packet. It shares the packet's memory on the way out, and the socket's buffer on the way in.
#[derive(Clone, Default)]
struct Parcel {
    from: usize,
    to: usize,
    /// Of the whole packet.
    length: usize,
    /// `None` in the empty container.
    bytes: Option<Bytes>,
}

impl Parcel {
    const LABEL_BYTES: usize = 24;
}

impl Accountable for Parcel {
    fn record_count(&self) -> i64 {
        self.bytes.is_some().into()
    }
}

impl ContainerBytes for Parcel {
    fn from_bytes(mut bytes: Bytes) -> Self {
        let label = bytes.extract_to(Self::LABEL_BYTES);
        let [from, to, length] = std::array::from_fn(|at| u64::from_le_bytes(label.as_chunks().0[at]) as usize);
        Self { from, to, length, bytes: Some(bytes) }
    }

    fn length_in_bytes(&self) -> usize {
        Self::LABEL_BYTES + self.bytes.as_deref().map_or(0, <[u8]>::len)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let label = [self.from, self.to, self.length].map(|word| (word as u64).to_le_bytes());
        for part in [label.as_flattened(), self.bytes.as_deref().unwrap_or_default()] {
            writer.write_all(part).expect("timely has made room for `length_in_bytes`");
        }
    }
}

struct ByAddress;

impl Distributor<Parcel> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Parcel>>>(&mut self, parcel: &mut Parcel, at: &Stamp<T>, to: &mut [P]) {
        let pusher = &mut to[parcel.to];
        Message::push_at(parcel, at.clone(), pusher);
    }

    fn flush<T: Clone, P: Push<Message<T, Parcel>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
