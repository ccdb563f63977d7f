//! What traceme adds to a program's build: time, and bytes for each call site.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use object::{Object, ObjectSection, SectionKind};

const SITES: usize = 500;

pub fn print() {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (root, traceme) = (directory.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let manifest =
        format!("[package]\nname = \"sites\"\nedition = \"2024\"\n[dependencies]\ntraceme.path = {traceme:?}\n");
    fs::create_dir(root.join("src")).and_then(|()| fs::write(root.join("Cargo.toml"), manifest)).expect("a new crate");
    write_program(root, "");
    cargo(root, &["fetch"]);

    println!("| clean build, default features | seconds |\n|---|--:|");
    for (label, arguments) in [("debug", &["build"][..]), ("release", &["build", "--release"])] {
        let start = Instant::now();
        cargo(root, arguments);
        println!("| {label} | {:.1} |", start.elapsed().as_secs_f64());
    }

    println!("\n| bytes per call site | machine code | data and relocations |\n|---|--:|--:|");
    let bare = sizes(root, "");
    for (label, scope) in [
        ("static name", r#"traceme::trace_me!("scope N");"#),
        ("3 arguments", r#"traceme::trace_me!("scope N", a, b, text);"#),
    ] {
        let traced = sizes(root, scope);
        let [code, data] = [0, 1].map(|part| (traced[part] as f64 - bare[part] as f64) / SITES as f64);
        println!("| {label} | {code:.0} | {data:.0} |");
    }
}

fn cargo(root: &Path, arguments: &[&str]) {
    let status = Command::new(env!("CARGO"))
        .args(arguments)
        .arg("--quiet")
        .current_dir(root)
        .env_remove("CARGO_TARGET_DIR")
        .status();
    assert!(status.expect("cargo").success(), "cargo {arguments:?}");
}

/// Each function has `scope`. `main` always has both kinds, so that what sites share is not counted.
fn write_program(root: &Path, scope: &str) {
    let function = |site: usize| {
        let scope = scope.replace('N', &site.to_string());
        format!("#[inline(never)] fn f{site}(a: u64, b: u64, text: &str) {{ {scope} work(a + {site}, b, text); }}\n")
    };
    let (functions, calls): (String, String) =
        (0..SITES).map(|site| (function(site), format!("f{site}(a, b, text);"))).unzip();
    let work = "#[inline(never)] fn work(a: u64, b: u64, text: &str) { std::hint::black_box((a, b, text)); }";
    let main = format!(
        "fn main() {{ let _tracer = traceme::HostTracer::start(Default::default());
         let (a, b, text) = std::hint::black_box((1_u64, 2_u64, \"text\"));
         traceme::trace_me!(\"main\"); traceme::trace_me!(\"main\", a, b, text); {calls} }}"
    );
    fs::write(root.join("src/main.rs"), format!("{functions}{work}\n{main}")).expect("a program");
}

/// The bytes of code, and of all else that is loaded but for unwinding tables.
fn sizes(root: &Path, scope: &str) -> [u64; 2] {
    write_program(root, scope);
    cargo(root, &["build", "--release"]);
    let bytes = fs::read(root.join("target/release/sites")).expect("the program");
    let mut sizes = [0; 2];
    for section in
        object::File::parse(&*bytes).expect("an executable").sections().filter(|section| section.address() != 0)
    {
        let is_unwinding = section.name().is_ok_and(|name| name.contains("eh_frame") || name.contains("except"));
        sizes[usize::from(section.kind() != SectionKind::Text)] += if is_unwinding { 0 } else { section.size() };
    }
    sizes
}
