//! `capture`.

use super::{client, output};
use serde_json::json;

use super::args::CaptureArgs;
use super::failure::{Failure, Outcome};

pub fn run(args: &CaptureArgs) -> Outcome {
    let bar = output::progress("capturing", 1);
    let results = client::capture(&args.addresses, args.duration, args.level, &args.output)?;
    drop(bar);

    let mut rows = Vec::new();
    let mut failures = 0;
    for (address, result) in args.addresses.iter().zip(results) {
        match result {
            Ok(saved) => {
                tell_of(address, &saved);
                rows.push(
                    json!({ "address": address, "output": saved.path.to_string_lossy(), "events": saved.events }),
                );
            }
            Err(cause) => {
                output::note(&format!("error: {address}: {cause}"));
                rows.push(json!({ "address": address, "error": cause }));
                failures += 1;
            }
        }
    }
    if args.json {
        output::print_json(&rows)?;
    }
    match failures {
        0 => Ok(()),
        _ if failures == rows.len() => Err(Failure::Request("nothing was captured".into())),
        _ => Err(Failure::Request(format!("{failures} of {} hosts failed; the others are saved", rows.len()))),
    }
}

fn tell_of(address: &str, saved: &client::Saved) {
    output::note(&format!("Wrote {}: {} events", saved.path.display(), saved.events));
    for warning in &saved.warnings {
        output::warn(&format!("{address}: {warning}"));
    }
    if saved.events == 0 {
        output::warn(&format!("{address}: no events; the program was idle, or needs a higher --level"));
    }
}
