fn spawn(_: impl Future + Send) {}

fn main() {
    spawn(async {
        let _scope = traceme::trace_guard!("request");
        std::future::ready(()).await;
    });
}
