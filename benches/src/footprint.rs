//! What traceme adds to a build: crates and time, for a library and for a program, and bytes for each call site.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use object::{Object, ObjectSection, SectionKind};
use tempfile::TempDir;

use crate::measure::PROCESSES;
use crate::table::Table;

const SITES: usize = 500;

pub fn print() {
    let mut times = Table::default();
    for _ in 0..PROCESSES {
        add_build_times(&mut times);
    }
    times.print("clean build", 0);
    print_sizes();
}

fn add_build_times(times: &mut Table) {
    let library = NewCrate::depending_on("traceme-core", "core", true);
    library.write("src/lib.rs", r#"pub fn work() { traceme_core::trace_me!("work"); }"#);
    let row = "a library on `traceme-core`, debug";
    times.add(row, "seconds", library.seconds_of(&["build"]));
    times.add(row, "crates", library.dependency_count() as f64);

    for (row, has_analysis) in [("a program on `traceme`", true), ("the same without default features", false)] {
        let program = NewCrate::depending_on("traceme", ".", has_analysis);
        program.write("src/main.rs", &program_text(""));
        times.add(&format!("{row}, debug"), "seconds", program.seconds_of(&["build"]));
        times.add(&format!("{row}, release"), "seconds", program.seconds_of(&["build", "--release"]));
    }
}

fn print_sizes() {
    let program = NewCrate::depending_on("traceme", ".", true);
    let bare = sizes_with(&program, "");
    let mut bytes = Table::default();
    for (row, scope) in [
        ("static name", r#"traceme::trace_me!("scope SITE");"#),
        ("3 arguments", r#"traceme::trace_me!("scope SITE", a, b, text);"#),
    ] {
        let traced = sizes_with(&program, scope);
        bytes.add(row, "machine code", (traced.code - bare.code) / SITES as f64);
        bytes.add(row, "data and relocations", (traced.data - bare.data) / SITES as f64);
    }
    bytes.print("bytes per call site", 0);
}

/// A user's crate, outside the checkout.
struct NewCrate {
    directory: TempDir,
}

impl NewCrate {
    /// `path` is from the top of the checkout.
    fn depending_on(package: &str, path: &str, default_features: bool) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
        let new = Self { directory: tempfile::tempdir().expect("a temporary directory") };
        fs::create_dir(new.directory.path().join("src")).expect("a source directory");
        let manifest = format!(
            "[package]\nname = \"sites\"\nedition = \"2024\"\n[dependencies]\n{package} = {{ path = {path:?}, default-features = {default_features} }}\n"
        );
        new.write("Cargo.toml", &manifest);
        new
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.directory.path().join(file), text).expect("a file of the new crate");
    }

    /// Returns what it prints.
    fn cargo(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO"));
        command.args(arguments).arg("--quiet").current_dir(&self.directory).env_remove("CARGO_TARGET_DIR");
        let output = command.stderr(Stdio::inherit()).output().expect("cargo");
        assert!(output.status.success(), "cargo {arguments:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Direct or not, with those of build scripts.
    fn dependency_count(&self) -> usize {
        let tree = self.cargo(&["tree", "--edges=normal,build", "--prefix=none", "--no-dedupe"]);
        // The first line is this crate.
        let dependencies: HashSet<_> = tree.lines().skip(1).collect();
        dependencies.len()
    }

    /// Without the time of any download.
    fn seconds_of(&self, arguments: &[&str]) -> f64 {
        self.cargo(&["fetch"]);
        let start = Instant::now();
        self.cargo(arguments);
        start.elapsed().as_secs_f64()
    }
}

/// Each of `SITES` functions has `scope`, with its own number for the word `SITE`. `main` always has both kinds of
/// scope, so that what sites share is not counted.
fn program_text(scope: &str) -> String {
    let mut functions = String::new();
    let mut calls = String::new();
    for site in 0..SITES {
        let scope = scope.replace("SITE", &site.to_string());
        functions += &format!(
            "#[inline(never)] fn f{site}(a: u64, b: u64, text: &str) {{ {scope} work(a + {site}, b, text); }}\n"
        );
        calls += &format!("f{site}(a, b, text);");
    }
    format!(
        r#"{functions}
        #[inline(never)]
        fn work(a: u64, b: u64, text: &str) {{
            std::hint::black_box((a, b, text));
        }}
        fn main() {{
            let _tracer = traceme::HostTracer::start(Default::default());
            let (a, b, text) = std::hint::black_box((1_u64, 2_u64, "text"));
            traceme::trace_me!("main");
            traceme::trace_me!("main", a, b, text);
            {calls}
        }}"#
    )
}

/// The bytes that are loaded, but for unwinding tables.
#[derive(Default)]
struct Sizes {
    code: f64,
    data: f64,
}

fn sizes_with(program: &NewCrate, scope: &str) -> Sizes {
    program.write("src/main.rs", &program_text(scope));
    program.cargo(&["build", "--release"]);
    let bytes = fs::read(program.directory.path().join("target/release/sites")).expect("the program");
    let executable = object::File::parse(&*bytes).expect("an executable");

    let mut sizes = Sizes::default();
    for section in executable.sections() {
        let is_loaded = section.address() != 0;
        let is_unwinding = section.name().is_ok_and(|name| name.contains("eh_frame") || name.contains("except"));
        if !is_loaded || is_unwinding {
            continue;
        }
        if section.kind() == SectionKind::Text {
            sizes.code += section.size() as f64;
        } else {
            sizes.data += section.size() as f64;
        }
    }
    sizes
}
