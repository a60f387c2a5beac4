//! The life of `sayso serve`, from its first connection to its exit.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use sayso::Guard;
use tokio::time::{sleep, timeout};

use crate::metrics::Metrics;
use crate::monitor::Monitor;
use crate::reload::{Objection, Reloader};
use crate::requests::Requests;
use crate::signals::{Hangup, Stop};
use crate::tls::Tls;
use crate::traces::{self, Traces};
use crate::{Error, Listener, say};

/// For the last responses to be written, and the servers to exit.
const FAREWELL: Duration = Duration::from_secs(3);

/// A server that has its ports and hears signals, and does not answer yet. It needs the multi-threaded runtime.
pub struct Server {
    guard: Guard,
    listener: Listener,
    monitor_listener: Option<Listener>,
    metrics: Arc<Metrics>,
    traces: Option<Arc<Traces>>,
    reloader: Reloader,
    stop: Stop,
    hangup: Hangup,
    terminal_closed: Pin<Box<dyn Future<Output = ()>>>,
}

impl Server {
    /// With a `monitor` address, the metrics are served there and not on `address`.
    pub fn bind(
        guard: &Guard,
        address: SocketAddr,
        monitor: Option<SocketAddr>,
        objection: Objection,
    ) -> Result<Self, Error> {
        allow_many_files();
        let mut listener = Listener::bind(guard, address)?;
        if let Some(files) = &guard.config().serve.tls {
            listener.tls = Some(Tls::new(guard.home(), files)?.into());
        }
        let metrics = Arc::new(Metrics::new(&listener.connections));
        let counted = metrics.clone();
        guard.report_to(move |tenant, report| {
            counted.count(report);
            traces::note(tenant, report);
        });
        Ok(Self {
            guard: guard.clone(),
            monitor_listener: monitor.map(|address| Listener::bind(guard, address)).transpose()?,
            traces: Traces::from_environment()?.map(Arc::new),
            reloader: Reloader::new(guard.clone(), listener.tls.clone(), metrics.clone(), objection),
            stop: Stop::new().map_err(Error::Signals)?,
            hangup: Hangup::new().map_err(Error::Signals)?,
            terminal_closed: Box::pin(Hangup::new().map_err(Error::Signals)?.of_terminal()),
            listener,
            metrics,
        })
    }

    /// The address, with the port that was chosen.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// The scheme and address.
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.listener.tls.is_some() { "https" } else { "http" }, self.address())
    }

    /// Where the metrics are, if not at [`origin`](Self::origin).
    pub fn monitor_address(&self) -> Option<SocketAddr> {
        self.monitor_listener.as_ref().map(Listener::address)
    }

    /// Serves `routes` until a signal says to stop and the calls under way are done. A second signal cuts that short.
    ///
    /// `finish` is begun when no more calls are taken, and ends when the doors have no work left. `close` is run last.
    pub async fn run(mut self, routes: Router, finish: impl Future<Output = ()>, close: impl Future<Output = ()>) {
        let monitor = Monitor::new(&self.guard, self.metrics.clone());
        let mut routes = routes.merge(monitor.health_routes());
        match self.monitor_listener {
            Some(listener) => {
                drop(tokio::spawn(listener.serve(monitor.health_routes().merge(monitor.metrics_route()))))
            }
            None => routes = routes.merge(monitor.metrics_route()),
        }
        let requests = Requests::new(routes, self.metrics.clone(), self.traces.clone());
        let (connections, handler) = (self.listener.connections.clone(), requests.clone());
        tokio::spawn(self.listener.serve_with(move |request| handler.clone().handle(request)));
        tokio::spawn(self.reloader.watch(self.hangup));

        let is_orchestrated = tokio::select! {
            terminates = self.stop.next() => terminates,
            () = self.terminal_closed => false,
        };
        monitor.stop();
        say("shutting down");
        let settings = self.guard.config().serve.clone();
        let drain = async {
            // A load balancer goes on sending calls until it has seen readiness fail.
            sleep(Duration::from_secs(if is_orchestrated { settings.notice_seconds.into() } else { 0 })).await;
            let done = async { tokio::join!(requests.drain(), finish) };
            timeout(Duration::from_secs(settings.shutdown_seconds.into()), done).await.is_ok()
        };
        let drained = tokio::select! {
            drained = drain => drained,
            _ = self.stop.next() => false,
        };
        if !drained {
            say("cancelling the calls that are still under way");
        }
        requests.end_streams();
        let _ = timeout(FAREWELL, async { tokio::join!(close, connections.close()) }).await;
        tokio::task::block_in_place(|| self.traces.iter().for_each(|traces| traces.flush()));
    }
}

/// The usual soft limit of 1,024 is far below the cap on connections.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        /// Some programs, which we may start, go through every possible descriptor. macOS refuses more.
        const ENOUGH: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let raised = maximum.unwrap_or(ENOUGH).min(ENOUGH);
        if current.is_some_and(|current| current < raised) {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
        }
    }
}
