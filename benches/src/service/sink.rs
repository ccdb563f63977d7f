//! A collector on loopback that only counts the spans that it is sent. It runs outside the measured process.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub const PATH: &str = "/v1/traces";

pub struct Sink {
    pub address: SocketAddr,
    spans: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl Sink {
    pub fn start() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a Tokio runtime");
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("a port");
        let address = listener.local_addr().expect("an address");
        let spans = Arc::<AtomicUsize>::default();
        let router = Router::new().route(PATH, post(count)).with_state(spans.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { address, spans, _runtime: runtime }
    }

    pub fn spans(&self) -> usize {
        self.spans.load(Relaxed)
    }
}

async fn count(State(spans): State<Arc<AtomicUsize>>, body: Bytes) {
    let batch = ExportTraceServiceRequest::decode(body).expect("a batch of spans");
    for scope in batch.resource_spans.iter().flat_map(|resource| &resource.scope_spans) {
        spans.fetch_add(scope.spans.len(), Relaxed);
    }
}
