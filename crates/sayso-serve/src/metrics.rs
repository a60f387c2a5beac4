//! What Prometheus reads. Every label comes from a fixed list, and none names a tenant, caller or tool.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use sayso::{Report, Timestamp};

use crate::listener::Connections;

const LATENCY_BUCKETS: [f64; 16] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    decisions: Family<Labels<3>, Counter>,
    findings: Family<Labels<1>, Counter>,
    plans: Family<Labels<2>, Counter>,
    latency: Family<Labels<2>, Histogram>,
    reloads: Family<Labels<1>, Counter>,
    settings_current: Gauge,
    store_failures: Counter,
    memory: Gauge,
    pub waiting: Gauge,
    pub in_flight: Gauge,
}

impl Metrics {
    pub fn new(connections: &Connections) -> Self {
        let mut registry = Registry::default();
        macro_rules! add {
            ($name:literal, $help:literal) => {
                add!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                registered(&mut registry, $name, $help, $metric)
            };
        }
        add!("sayso_connections", "Open connections", connections.open.clone());
        add!("sayso_connections_refused", "Connections refused at the cap", connections.refused.clone());
        let started: Gauge = add!("process_start_time_seconds", "When the server started");
        started.set(Timestamp::now().as_second());
        let histogram: fn() -> Histogram = || Histogram::new(LATENCY_BUCKETS);
        let metrics = Self {
            decisions: add!("sayso_decisions", "Calls decided and logged"),
            findings: add!("sayso_findings", "Findings of the scanner"),
            plans: add!("sayso_plans", "Requests to the planner"),
            latency: add!(
                "sayso_request_duration_seconds",
                "From a request's head to the end of its response",
                Family::new_with_constructor(histogram)
            ),
            reloads: add!("sayso_reloads", "Attempts to take changed settings"),
            settings_current: add!("sayso_settings_current", "0 while the last reload stands failed"),
            store_failures: add!("sayso_store_failures", "Transactions and readiness checks that the store failed"),
            memory: match resident_bytes() {
                Some(_) => add!("process_resident_memory_bytes", "Resident memory, without the servers'"),
                None => Gauge::default(),
            },
            waiting: add!("sayso_questions_waiting", "Questions that wait in the store, of all tenants"),
            in_flight: add!("sayso_requests_in_flight", "Requests to the gateway and the proxy that are under way"),
            registry,
        };
        metrics.settings_current.set(1);
        // A series that begins at 1 shows no increase.
        for result in ["ok", "error"] {
            drop(metrics.reloads.get_or_create(&[("result", result)]));
        }
        metrics
    }

    pub fn count(&self, report: &Report) {
        match report {
            Report::Decided { door, decision, effect, .. } => {
                let labels = [("door", door.name()), ("decision", *decision), ("effect", *effect)];
                self.decisions.get_or_create(&labels).inc()
            }
            Report::Found { door, findings } => self.findings.get_or_create(&[("door", door.name())]).inc_by(*findings),
            Report::Planned { door, result } => {
                self.plans.get_or_create(&[("door", door.name()), ("result", *result)]).inc()
            }
            Report::StoreFailed => self.store_failures.inc(),
        };
    }

    pub fn count_request(&self, route: &'static str, status: &'static str, took: Duration) {
        self.latency.get_or_create(&[("route", route), ("status", status)]).observe(took.as_secs_f64());
    }

    pub fn count_reload(&self, succeeded: bool) {
        self.reloads.get_or_create(&[("result", if succeeded { "ok" } else { "error" })]).inc();
        self.settings_current.set(succeeded.into());
    }

    /// In the OpenMetrics text format.
    pub fn text(&self) -> String {
        self.memory.set(resident_bytes().unwrap_or(0));
        let mut text = String::new();
        // Writing to a string does not fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn registered<M>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M
where
    M: prometheus_client::registry::Metric + Clone,
{
    registry.register(name, help, metric.clone());
    metric
}

/// Known on Linux only.
fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(1024 * kibibytes.trim().parse::<i64>().ok()?)
}
