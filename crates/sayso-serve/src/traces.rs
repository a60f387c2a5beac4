//! OpenTelemetry: a span for each request, with its decisions. No argument, text, path or query goes into one.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use sayso::Report;

use crate::Error;

const LAST_EXPORT: Duration = Duration::from_secs(2);

pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// None unless the standard variables ask for traces.
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let exporters = variable("OTEL_TRACES_EXPORTER").or_else(|| otlp_variable("ENDPOINT").map(|_| "otlp".into()));
        let exporters =
            exporters.filter(|names| names != "none" && variable("OTEL_SDK_DISABLED").as_deref() != Some("true"));
        let Some(exporters) = exporters else { return Ok(None) };
        // A cluster sets these variables for every program in it, so they are no reason not to serve.
        if !exporters.split(',').any(|name| name.trim() == "otlp") {
            eprintln!(
                "sayso: no traces are exported, since OTEL_TRACES_EXPORTER is {exporters} and sayso has only otlp"
            );
            return Ok(None);
        }
        if let Some(other) = otlp_variable("PROTOCOL").filter(|protocol| !protocol.starts_with("http/")) {
            eprintln!(
                "sayso: no traces are exported, since the OTLP protocol is {other} and sayso has only http/protobuf"
            );
            return Ok(None);
        }
        // The exporter makes an HTTP client of its own, which needs this.
        let _ = sayso::tls_provider().install_default();
        // A collector that takes JSON takes protobuf at the same address.
        let exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .build()
            .map_err(|error| Error::Traces(error.to_string()))?;
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        let resource = Resource::builder()
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .with_attributes((!is_named).then(|| KeyValue::new("service.name", "sayso")));
        let provider =
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
        Ok(Some(Self { tracer: provider.tracer("sayso"), provider }))
    }

    /// Starts the span of `request`, under the one that its `traceparent` names.
    pub fn begin(&self, request: &Request, route: &'static str) -> Context {
        const KNOWN: [Method; 5] = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];

        let method = if KNOWN.contains(request.method()) { request.method().as_str() } else { "_OTHER" };
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(request.headers()));
        let span = (self.tracer.span_builder(format!("{method} {route}")).with_kind(SpanKind::Server))
            .with_attributes([
                KeyValue::new("http.request.method", method.to_owned()),
                KeyValue::new("sayso.route", route),
            ])
            .start_with_context(&self.tracer, &parent);
        parent.with_span(span)
    }

    /// Exports what is left. It blocks.
    pub fn flush(&self) {
        let _ = self.provider.shutdown_with_timeout(LAST_EXPORT);
    }
}

/// Ends a request's span. It has no status if its client left first.
pub fn end(context: &Context, status: Option<StatusCode>) {
    let span = context.span();
    span.set_attributes(status.map(|status| KeyValue::new("http.response.status_code", i64::from(status.as_u16()))));
    if status.is_some_and(|status| status.is_server_error()) {
        span.set_status(Status::error(""));
    }
    span.end();
}

/// Adds `report` to the span of the request that this thread is working on, if it has one.
pub fn note(tenant: &str, report: &Report) {
    Context::map_current(|context| {
        let span = context.span();
        match report {
            _ if !span.is_recording() => {}
            Report::Decided { decision, effect, record, .. } => {
                let attributes = [
                    KeyValue::new("sayso.decision", *decision),
                    KeyValue::new("sayso.effect", *effect),
                    KeyValue::new("sayso.record", *record),
                    KeyValue::new("sayso.tenant", tenant.to_owned()),
                ];
                span.add_event("sayso.decision", attributes.to_vec());
            }
            Report::Found { findings, .. } => {
                let count = KeyValue::new("sayso.findings", i64::try_from(*findings).unwrap_or(i64::MAX));
                span.add_event("sayso.findings", vec![count]);
            }
            Report::Planned { result, .. } => {
                span.add_event("sayso.plan", vec![KeyValue::new("sayso.result", *result)])
            }
            Report::StoreFailed => span.set_status(Status::error("the store failed")),
        }
    });
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn otlp_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}
