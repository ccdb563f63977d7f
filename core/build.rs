//! Names the kinds of system once, as `cfg`s of this crate and, through the `links` key, of traceme.
//!
//! `RUSTFLAGS='--cfg traceme_fallbacks="macos"'`, or `"windows"`, builds Linux with the fall-backs that those use.
//!
//! | `cfg` | Holds where |
//! |---|---|
//! | `can_record` | The target is Unix or Windows, is not WebAssembly, and has 64-bit atomics. Only the core has this one. |
//! | `posix` | There are signals, `fork`, limits and file modes. |
//! | `linux` | There are also `/proc`, `/dev/shm` and Linux's own calls. |
//! | `samples_stacks` | That is on x86-64 or aarch64, with the feature `stacks`. Only traceme has this one. |
//!
//! The code asks for these, and names an operating system only to call it.

use std::env;

fn setting(name: &str) -> String {
    env::var(format!("CARGO_CFG_{name}")).unwrap_or_default()
}

fn has(name: &str, value: &str) -> bool {
    setting(name).split(',').any(|one| one == value)
}

fn main() {
    let fallbacks = setting("TRACEME_FALLBACKS");
    assert!(matches!(&*fallbacks, "" | "macos" | "windows"), "traceme_fallbacks must be \"macos\" or \"windows\"");

    let is_unix = has("TARGET_FAMILY", "unix");
    let has_system = (is_unix || has("TARGET_FAMILY", "windows")) && !has("TARGET_FAMILY", "wasm");
    let can_record = has_system && has("TARGET_HAS_ATOMIC", "64");
    let kinds = [
        // It has memory mappings, a clock and 64-bit atomics. Anywhere else, the core is as with the `off` feature.
        ("can_record", can_record),
        // Signals, `fork`, limits and file modes.
        ("posix", can_record && is_unix && fallbacks != "windows"),
        ("linux", can_record && has("TARGET_OS", "linux") && fallbacks.is_empty()),
    ];
    println!("cargo::rerun-if-changed=build.rs");
    for (kind, is_ours) in kinds {
        println!("cargo::rustc-check-cfg=cfg({kind})");
        println!("cargo::metadata={kind}={is_ours}");
        if is_ours {
            println!("cargo::rustc-cfg={kind}");
        }
    }
}
