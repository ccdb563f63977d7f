//! An axum service under its own load, in which a few requests are slow. It has only `tracing` spans, two layers and a
//! flight recorder.
//!
//! ```sh
//! cargo run --example service --features tower,tracing
//! traceme critical-path target/service
//! ```

mod app;
mod batcher;
mod faults;
mod load;
mod server;

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use traceme::FlightRecorder;
use tracing_subscriber::prelude::*;

use self::faults::{Fault, Faults};
use self::server::Server;

#[derive(Parser)]
struct Arguments {
    /// Why some requests are slow
    #[arg(long, value_enum, value_delimiter = ',', default_value = "lock,batch,blocking-job")]
    plant: Vec<Fault>,
    /// How many requests to send
    #[arg(long, default_value_t = 3000)]
    requests: u64,
    /// Where the flight recorder keeps its files
    #[arg(long, default_value = "target/service")]
    directory: PathBuf,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { plant, requests, directory } = Arguments::parse();
    tracing_subscriber::registry().with(traceme::tracing::layer()).init();
    let recorder = FlightRecorder::options(&directory).deadline(Duration::from_secs(1)).on_stall(|stall| {
        eprint!("{stall}");
        std::process::exit(1);
    });
    let _recorder = recorder.start()?;

    let server = Server::start(Faults { planted: plant, delay: Duration::from_millis(60) })?;
    let latencies = load::run(server.address, requests)?;
    print!("{latencies}");

    let slowest = latencies.slowest_id();
    println!("To see why, run: traceme critical-path {}", directory.display());
    println!("For the slowest request alone, add: --where request_id={slowest}");
    Ok(())
}
