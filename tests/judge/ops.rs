//! The pool of ops. Each has real call sites, as the `tracing` layer decides what a span is by its call site.

use futures_util::future::BoxFuture;

pub type Body = BoxFuture<'static, ()>;

/// The ways in which one name can be written in a program. The macros take the argument `rows`.
pub struct CallSites {
    pub name: &'static str,
    pub traced_async_fn: fn(Body) -> Body,
    pub traced_fn: fn(&mut dyn FnMut()),
    pub task: fn(Option<u64>) -> traceme::Task,
    pub scope: fn(Option<u64>) -> traceme::TraceMe,
    pub instrumented_async_fn: fn(Body) -> Body,
    pub instrumented_fn: fn(&mut dyn FnMut()),
    pub span: fn(Option<u64>) -> tracing::Span,
}

macro_rules! pool {
    ($($function:ident $name:tt)*) => {
        mod traced_async {
            $(#[traceme::trace] pub async fn $function(body: super::Body) { body.await })*
        }
        mod traced {
            $(#[traceme::trace] pub fn $function(body: &mut dyn FnMut()) { body() })*
        }
        mod instrumented_async {
            $(#[tracing::instrument(skip_all)] pub async fn $function(body: super::Body) { body.await })*
        }
        mod instrumented {
            $(#[tracing::instrument(skip_all)] pub fn $function(body: &mut dyn FnMut()) { body() })*
        }

        pub static POOL: &[CallSites] = &[$(CallSites {
            name: $name,
            traced_async_fn: |body| Box::pin(traced_async::$function(body)),
            traced_fn: traced::$function,
            task: |rows| traceme::trace_task!($name, rows = rows),
            scope: |rows| traceme::trace_guard!($name, rows = rows),
            instrumented_async_fn: |body| Box::pin(instrumented_async::$function(body)),
            instrumented_fn: instrumented::$function,
            span: |rows| tracing::info_span!($name, rows),
        }),*];
    };
}

pool! {
    accept "accept" aggregate "aggregate" audit "audit" authorize "authorize" backup "backup" billing "billing"
    checksum "checksum" compact "compact" compress "compress" convert "convert" decode "decode" decrypt "decrypt"
    dedupe "dedupe" dispatch "dispatch" download "download" embed "embed" encode "encode" enrich "enrich"
    evict "evict" export "export" fetch "fetch" filter "filter" flush "flush" geocode "geocode" index "index"
    ingest "ingest" inventory "inventory" layout "layout" load "load" lookup "lookup" merge "merge" migrate "migrate"
    notify "notify" parse "parse" persist "persist" plan "plan" predict "predict" price "price" publish "publish"
    query "query" rank "rank" refresh "refresh" render "render" replicate "replicate" resize "resize"
    resolve "resolve" route "route" sample "sample" scan "scan" score "score" search "search" shuffle "shuffle"
    sign "sign" sort "sort" split "split" store "store" tokenize "tokenize" transcode "transcode"
    translate "translate" update "update" upload "upload" validate "validate" verify "verify" warm "warm"
}
