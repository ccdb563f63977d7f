//! A host's TPU cores: their ids, where they are, and how long their chips were busy.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::numbers::{Extent, add};
use super::planes::plane_value;
use super::proto::{CoreDetails, OpMetricsDb};
use crate::stats::device::tpu;
use crate::trace::model::{Interval, Plane, Trace, Value};

pub struct Core<'a> {
    pub plane: &'a Plane,
    /// The plane's id, or the lowest free one if that is another's or does not fit.
    pub id: u32,
    pub details: Option<CoreDetails>,
}

/// Lists the host's TPU cores, including SparseCores.
pub fn all(trace: &Trace) -> Vec<Core<'_>> {
    let planes = || trace.planes.iter().filter(|plane| plane.is_tpu());
    let stated_ids: BTreeSet<u32> = planes().filter_map(|plane| plane.id.try_into().ok()).collect();
    let mut free_ids = (0..).filter(|id| !stated_ids.contains(id));
    let mut unclaimed = stated_ids.clone();
    let mut cores = Vec::new();
    for plane in planes() {
        let own_id = u32::try_from(plane.id).ok().and_then(|id| unclaimed.take(&id));
        let id = own_id.or_else(|| free_ids.next()).unwrap_or(u32::MAX);
        let details = match plane_value(trace, plane, "core_details") {
            Some(Value::Bytes(bytes)) => CoreDetails::decode(bytes).ok(),
            _ => None,
        };
        cores.push(Core { plane, id, details });
    }
    cores
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Chip {
    Stated(u32),
    /// A core that states no chip counts as a chip by itself.
    OfCore(u32),
}

/// Sums the chips' busy and idle time. A chip is busy while any of its cores is. `is_waiting` takes an event type.
pub fn duty(trace: &Trace, cores: &[Core], is_waiting: impl Fn(u32) -> bool) -> OpMetricsDb {
    let mut chips = BTreeMap::<Chip, (Extent, Vec<Interval>)>::new();
    for core in cores.iter().filter(|core| core.plane.is_tensor_core()) {
        let chip = core.details.as_ref().map_or(Chip::OfCore(core.id), |details| Chip::Stated(details.local_chip_id));
        let (extent, busy) = chips.entry(chip).or_insert((Extent::EMPTY, Vec::new()));
        for run in tpu::module_runs(trace, core.plane) {
            extent.include(run);
        }
        for op in tpu::xla_ops(trace, core.plane) {
            extent.include(op);
            if !is_waiting(op.ty) {
                busy.push(op.interval());
            }
        }
    }
    let mut db = OpMetricsDb::default();
    for (extent, mut busy) in chips.into_values() {
        busy.sort_unstable_by_key(|time| time.start);
        let busy_time = extent.interval().covered_by(busy);
        add(&mut db.busy_time_ps, busy_time);
        add(&mut db.idle_time_ps, extent.length().saturating_sub(busy_time));
    }
    db
}
