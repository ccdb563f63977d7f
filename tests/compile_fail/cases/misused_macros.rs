#[traceme::trace]
const fn constant() {}

fn main() {
    traceme::trace_me!(lvl: 2, "load");
}
