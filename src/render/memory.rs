//! Memory that keeps growing, as sentences.

use std::cmp::Reverse;

use super::text::{byte_size, quoted};
use crate::base::text::counted;
use crate::stats::HostSummary;

const OPS_TOLD: usize = 5;

/// One for each op, the most growth first.
pub fn growing_memory(hosts: &[&HostSummary]) -> Vec<String> {
    let mut all = Vec::new();
    for host in hosts {
        all.extend(host.growing_memory.iter().map(|memory| (memory, &host.host)));
    }
    all.sort_by_key(|(memory, _)| Reverse(memory.grown_bytes));
    let mut sentences = Vec::new();
    for (memory, host) in all.iter().take(OPS_TOLD) {
        let place = if hosts.len() > 1 { format!(" on host {}", quoted(host)) } else { String::new() };
        let mut sentence = format!(
            "Memory allocated in {}{place} keeps growing: by about {} in {}",
            quoted(&memory.op),
            byte_size(memory.grown_bytes),
            memory.during
        );
        if memory.live_bytes > memory.grown_bytes {
            sentence += &format!(", to {}", byte_size(memory.live_bytes));
        }
        sentences.push(sentence + ".");
    }
    if all.len() > OPS_TOLD {
        sentences.push(format!("Memory also keeps growing in {}.", counted(all.len() - OPS_TOLD, "other op")));
    }
    sentences
}
