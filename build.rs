//! Sets the `cfg`s that the core's build script has worked out, and one for where stacks are sampled.

use std::env;

fn is_set(kind: &str) -> bool {
    env::var(format!("DEP_TRACEME_CORE_{}", kind.to_uppercase())).is_ok_and(|value| value == "true")
}

fn main() {
    let has_unwinder = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|name| name == "x86_64" || name == "aarch64");
    let samples_stacks = cfg!(feature = "stacks") && is_set("linux") && has_unwinder;
    println!("cargo::rerun-if-changed=build.rs");
    for (kind, is_ours) in [("posix", is_set("posix")), ("linux", is_set("linux")), ("samples_stacks", samples_stacks)]
    {
        println!("cargo::rustc-check-cfg=cfg({kind})");
        if is_ours {
            println!("cargo::rustc-cfg={kind}");
        }
    }
}
