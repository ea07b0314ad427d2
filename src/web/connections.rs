//! Accepts connections, and bounds what slow or idle ones can take.

use super::Site;
use axum::{body::Body, extract::Request};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    io::{self, AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::AbortHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

/// Bounds the memory and the file descriptors that the clients of one listener can hold.
const MOST_CONNECTIONS: usize = 700;
/// Also the largest request head.
const BUFFER: usize = 64 * 1024;
/// How long a client may go on sending after its answer. Closing sooner would wipe the answer out with a reset.
const LINGER: Duration = Duration::from_secs(2);
const AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// Who connected. Every request has this extension.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

struct Connection {
    peer: Peer,
    site: watch::Receiver<Site>,
    stop: CancellationToken,
    epoch: Instant,
    /// When it was opened or last had a success, in microseconds from `epoch`.
    useful_at: AtomicU64,
}

/// At the limit, the connection that has been of no use for longest gives way to the new one.
pub async fn accept(socket: TcpListener, site: watch::Receiver<Site>, stop: CancellationToken, tasks: TaskTracker) {
    let (epoch, mut open) = (Instant::now(), Vec::<(Arc<Connection>, AbortHandle)>::new());
    while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
        let Ok((stream, address)) = accepted else {
            sleep(AFTER_ACCEPT_ERROR).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= MOST_CONNECTIONS {
            let stalest = (0..open.len()).min_by_key(|&index| open[index].0.useful_at.load(Relaxed));
            stalest.into_iter().for_each(|index| open.swap_remove(index).1.abort());
        }
        let (peer, useful_at) = (Peer(address.ip().to_canonical()), AtomicU64::default());
        let connection = Arc::new(Connection { peer, site: site.clone(), stop: stop.child_token(), epoch, useful_at });
        connection.note_use();
        open.push((connection.clone(), tasks.spawn(connection.open(stream)).abort_handle()));
    }
}

impl Connection {
    fn note_use(&self) {
        self.useful_at.store(self.epoch.elapsed().as_micros() as u64, Relaxed);
    }

    async fn open(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Site { tls, timeout: limit, .. } = self.site.borrow().clone();
        let Some(tls) = tls else { return self.serve(stream, limit).await };
        if let Ok(Ok(stream)) = timeout(limit, tls.accept(stream)).await {
            self.serve(stream, limit).await;
        }
    }

    async fn serve(self: Arc<Self>, mut stream: impl AsyncRead + AsyncWrite + Unpin, limit: Duration) {
        let connection = self.clone();
        let answer = service_fn(move |mut request: Request<Incoming>| {
            let (connection, routes) = (connection.clone(), connection.site.borrow().routes.clone());
            request.extensions_mut().insert(connection.peer);
            async move {
                let response = routes.oneshot(request.map(Body::new)).await;
                response.inspect(|response| _ = response.status().is_success().then(|| connection.note_use()))
            }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(limit).max_buf_size(BUFFER).half_close(true);
        {
            let mut serving = std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), answer));
            if self.stop.run_until_cancelled(serving.as_mut()).await.is_none() {
                serving.as_mut().graceful_shutdown();
                return drop(serving.await);
            }
        }
        let linger = async {
            let _ = stream.shutdown().await;
            io::copy(&mut stream, &mut io::sink()).await
        };
        let _ = self.stop.run_until_cancelled(timeout(LINGER, linger)).await;
    }
}
