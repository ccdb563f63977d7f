//! The sentences that the page starts with.

use super::budget;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::explain::compare::Analysis;
use crate::render::memory::growing_memory;
use crate::stats::ops::row::device_label;
use crate::stats::{HostSummary, OpTable};

const OPS_NAMED: usize = 3;

/// `unfinished` scopes were open at the end of the traces.
pub fn findings(analysis: &Analysis, hosts: &[&HostSummary], ops: &OpTable, unfinished: u64) -> Vec<String> {
    let mut findings = analysis.findings();
    if analysis.kinds().is_empty() {
        findings.extend(costliest_ops(ops));
    }
    findings.extend(growing_memory(hosts));
    let mut dropped: u64 = 0;
    let mut overwritten: u64 = 0;
    for host in hosts {
        dropped = dropped.saturating_add(host.dropped);
        overwritten = overwritten.saturating_add(host.overwritten);
    }
    findings.extend(loss(dropped, "event", "dropped at the memory limit"));
    findings.extend(loss(overwritten, "older event", "overwritten"));
    findings.extend(loss(unfinished, "scope", "still open at its end"));
    findings.iter().map(|finding| budget::sentence(finding)).collect()
}

/// Those of devices and those of hosts, which are not shares of one whole.
fn costliest_ops(ops: &OpTable) -> Vec<String> {
    let ops = ops.first(None, OPS_NAMED);
    let (on_devices, on_hosts) = ops.split_at(ops.partition_point(|op| op.key.device().is_some()));
    let of_hosts = if on_devices.is_empty() { "all self time" } else { "the self time on hosts" };
    let mut sentences = Vec::new();
    for (ops, whole) in [(on_devices, "the self time on devices"), (on_hosts, of_hosts)] {
        for op in ops.iter().map(|op| op.to_row()).filter(|op| op.self_time > Time::ZERO) {
            let name = device_label(&budget::brief_op_name(&op.name), op.device);
            let calls = counted(op.count, "call");
            sentences.push(format!("\"{name}\" has {:.0}% of {whole}: {} in {calls}.", op.self_percent, op.self_time));
        }
    }
    sentences
}

fn loss(count: u64, noun: &str, how: &str) -> Option<String> {
    (count > 0).then(|| format!("The trace had {} {how}.", counted(count, noun)))
}
