//! Accepts connections within the limits, and drains them at the end.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::gate::{Gate, Peer};
use super::write_deadline::WriteDeadline;

const MAX_HEADER_BYTES: usize = 16 * 1024;
const BACKLOG: u32 = 4096;
/// Connections past the limit, each kept for one short exchange: a refusal, or a health check.
const SURPLUS: usize = 64;
const SURPLUS_TIMEOUT: Duration = Duration::from_secs(1);
/// File descriptors kept for the registry: without one, a renewal would fail.
const SPARE_FILES: usize = 128;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub client_timeout: Duration,
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // Lets a restart bind at once. On Windows it would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, and returns the connections that are still open.
pub async fn serve(listener: TcpListener, gate: Gate, limits: Limits, stop: impl Future) -> GracefulShutdown {
    let connections = affordable(limits.connections);
    let regular = Arc::new(Semaphore::new(connections));
    let all = Arc::new(Semaphore::new(connections + SURPLUS));
    let (gate, open) = (Arc::new(gate), GracefulShutdown::new());
    tokio::pin!(stop);
    loop {
        let (stream, address, place) = tokio::select! {
            accepted = accept(&listener, &all) => accepted,
            _ = &mut stop => return open,
        };
        let regular_place = Arc::clone(&regular).try_acquire_owned().ok();
        let peer = Peer { address: address.ip(), is_surplus: regular_place.is_none() };
        let timeout = if peer.is_surplus { SURPLUS_TIMEOUT } else { limits.client_timeout };
        let gate = Arc::clone(&gate);
        let service = service_fn(move |request| {
            let gate = Arc::clone(&gate);
            // Boxed, or every idle connection would hold room for a request.
            Box::pin(async move { Ok::<_, Infallible>(gate.answer(request, peer).await) })
        });
        let connection = open.watch(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(timeout)
                .max_header_size(MAX_HEADER_BYTES)
                .max_buf_size(2 * MAX_HEADER_BYTES)
                .keep_alive(!peer.is_surplus)
                .serve_connection(TokioIo::new(WriteDeadline::new(stream, timeout)), service),
        );
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!(client = %address, %error, "dropped a connection");
            }
            drop((place, regular_place));
        });
    }
}

async fn accept(
    listener: &TcpListener,
    places: &Arc<Semaphore>,
) -> (TcpStream, SocketAddr, OwnedSemaphorePermit) {
    let place = Arc::clone(places).acquire_owned().await.expect("the semaphore is never closed");
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                // This fails only if the client has gone, which the first read will show.
                let _ = stream.set_nodelay(true);
                return (stream, address, place);
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "can't accept connections");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// Raises the limit on open files to fit `wanted` connections, and returns how many do fit.
fn affordable(wanted: usize) -> usize {
    let needed = wanted + SURPLUS + SPARE_FILES;
    let files = rlimit::increase_nofile_limit(needed as u64).map_or(needed, |files| files as usize);
    if files >= needed {
        return wanted;
    }
    let connections = files.saturating_sub(SURPLUS + SPARE_FILES).max(1);
    tracing::warn!(
        files,
        connections,
        "the limit on open files allows fewer connections than --max-connections"
    );
    connections
}
