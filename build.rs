//! Sets the `cfg`s that the core's build script has worked out, and those for stacks and for ThreadSanitizer.

use std::env;

fn is_set(kind: &str) -> bool {
    env::var(format!("DEP_TRACEME_CORE_{}", kind.to_uppercase())).is_ok_and(|value| value == "true")
}

fn main() {
    let has_unwinder = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|name| name == "x86_64" || name == "aarch64");
    let samples_stacks = cfg!(feature = "stacks") && is_set("linux") && has_unwinder;
    // Stable Rust does not let the code ask for this itself.
    let thread_sanitizer = env::var("CARGO_CFG_SANITIZE").is_ok_and(|names| names.contains("thread"));
    println!("cargo::rerun-if-changed=build.rs");
    let kinds = [
        ("posix", is_set("posix")),
        ("linux", is_set("linux")),
        ("samples_stacks", samples_stacks),
        ("thread_sanitizer", thread_sanitizer),
    ];
    for (kind, is_ours) in kinds {
        println!("cargo::rustc-check-cfg=cfg({kind})");
        if is_ours {
            println!("cargo::rustc-cfg={kind}");
        }
    }
}
