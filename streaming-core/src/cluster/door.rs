//! The listening socket. It is open for the whole run, but lets peers in only while the process is in the lobby.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::lobby::Entrance;
use super::{Cluster, spawn};
use crate::sync::lock;
use crate::{Error, Result};

/// Past this many callers that have proved nothing yet, the oldest is dropped, so that silent ones keep no peer out.
const MOST_UNPROVEN: usize = 256;

#[derive(Debug)]
pub(super) struct Door {
    address: SocketAddr,
    shared: Arc<Shared>,
    porter: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct Shared {
    entrance: Mutex<Option<Entrance>>,
    is_closed: AtomicBool,
}

impl Door {
    pub fn open(cluster: &Cluster) -> Result<Self> {
        let mut listener = Err(Error::new("there is no address to listen on"));
        for address in cluster.listen_addresses()? {
            let cannot = |cause| Error::from(cause).context(format_args!("cannot listen for peers on {address}"));
            listener = listener.or_else(|_| listen(address).map_err(cannot));
        }
        let (listener, shared) = (listener?, Arc::<Shared>::default());
        let (address, for_porter) = (listener.local_addr()?, Arc::clone(&shared));
        Ok(Self { address, shared, porter: Some(spawn("door", move || admit(&listener, &for_porter))?) })
    }

    /// Sends callers to `entrance`, or away.
    pub fn lead_to(&self, entrance: Option<Entrance>) {
        *lock(&self.shared.entrance) = entrance;
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        // A call is the one portable way to end an `accept`.
        if TcpStream::connect_timeout(&self.address, Duration::from_secs(1)).is_ok() {
            self.porter.take().map(JoinHandle::join);
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}

fn admit(listener: &TcpListener, shared: &Shared) {
    let mut unproven = VecDeque::<Weak<TcpStream>>::new();
    for socket in listener.incoming().take_while(|_| !shared.is_closed.load(Ordering::SeqCst)) {
        let Ok(socket) = socket.map(Arc::new) else {
            // Most likely no descriptor is left, and asking again at once would spin.
            thread::sleep(Duration::from_millis(50));
            continue;
        };
        let Some(entrance) = lock(&shared.entrance).clone() else { continue };
        unproven.retain(|socket| socket.strong_count() > 0);
        if unproven.len() >= MOST_UNPROVEN {
            unproven.pop_front().and_then(|oldest| oldest.upgrade()).map(|oldest| oldest.shutdown(Shutdown::Both));
        }
        unproven.push_back(Arc::downgrade(&socket));
        _ = spawn("caller", move || entrance.answer(socket));
    }
    unproven.iter().filter_map(Weak::upgrade).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
}
