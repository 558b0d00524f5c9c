//! A TCP relay that counts round trips, and can lose one reply.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use snowmint_test_support::Port;

/// Stands between clients and the one server of a URL, on loopback.
pub struct Relay {
    /// The URL, leading through the relay.
    pub url: String,
    shared: Arc<Shared>,
    port: Port,
}

#[derive(Default)]
struct Shared {
    round_trips: AtomicU64,
    open_connections: AtomicU64,
    doomed_request: Mutex<Option<Vec<u8>>>,
    closed: AtomicBool,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let start = url.find("127.0.0.1:").expect("a test server is on loopback");
        let server = url[start..].split(['/', '?']).next().unwrap_or_default().to_owned();
        let (port, shared) = (Port::reserve(), Arc::new(Shared::default()));
        let (listener, state) = (port.listen(), Arc::clone(&shared));
        let url = url.replacen(&server, &port.address(), 1);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.closed.load(SeqCst)) {
                let (server, state) = (TcpStream::connect(&server), Arc::clone(&state));
                thread::spawn(move || server.map(|server| state.relay(&client, &server)));
            }
        });
        Self { url, shared, port }
    }

    /// How often a server has started to answer after a client spoke.
    pub fn round_trips(&self) -> u64 {
        self.shared.round_trips.load(SeqCst)
    }

    pub fn open_connections(&self) -> u64 {
        self.shared.open_connections.load(SeqCst)
    }

    /// The next request that holds `bytes` reaches the server, and its reply ends the connection instead.
    pub fn lose_reply_to(&self, bytes: &[u8]) {
        *self.shared.doomed_request.lock().expect("no holder panics") = Some(bytes.to_vec());
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        let _ = TcpStream::connect(self.port.address());
    }
}

impl Shared {
    fn relay(&self, client: &TcpStream, server: &TcpStream) {
        let (asked, doomed) = (AtomicBool::new(false), AtomicBool::new(false));
        let on_request = |bytes: &[u8]| {
            let is_here = |wanted: &mut Vec<u8>| bytes.windows(wanted.len()).any(|window| window == wanted);
            doomed.fetch_or(
                self.doomed_request.lock().expect("no holder panics").take_if(is_here).is_some(),
                SeqCst,
            );
            asked.store(true, SeqCst);
            true
        };
        self.open_connections.fetch_add(1, SeqCst);
        thread::scope(|scope| {
            scope.spawn(|| copy(client, server, on_request));
            copy(server, client, |_| {
                self.round_trips.fetch_add(asked.swap(false, SeqCst).into(), SeqCst);
                !doomed.load(SeqCst)
            });
        });
        self.open_connections.fetch_sub(1, SeqCst);
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, may_pass: impl Fn(&[u8]) -> bool) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if !may_pass(&buffer[..count]) || to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
