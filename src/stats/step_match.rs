//! Finds which steps on different hosts are the same step.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{HostSteps, StepRow, Time};

/// One row for each step, with the hosts that have it, in order of their start.
pub fn rows(mut hosts: Vec<HostSteps>) -> Vec<StepRow> {
    align_clocks(&mut hosts);
    let order: HashMap<_, _> = hosts.iter().enumerate().map(|(index, host)| (host.host.clone(), index)).collect();
    // Matching by time depends on who goes first, which must not be whoever was given first.
    hosts.sort_by(|a, b| (a.rows.len(), &a.host).cmp(&(b.rows.len(), &b.host)));
    let (mut numbered, mut unnumbered) = (HashMap::<_, StepRow>::default(), HashMap::<_, Vec<StepRow>>::default());
    for mut host in hosts {
        host.rows.sort_by_key(start);
        // A number that comes round again, as in a second epoch, is matched with its second use on the other hosts.
        let (mut uses, mut by_kind) = (HashMap::<_, usize>::default(), HashMap::<_, Vec<_>>::default());
        for row in host.rows {
            if row.number.is_none() {
                by_kind.entry(row.kind.clone()).or_default().push(row);
                continue;
            }
            let key = (row.name.clone(), *uses.entry(row.name.clone()).and_modify(|uses| *uses += 1).or_default());
            match numbered.get_mut(&key) {
                Some(known) => known.hosts.extend(row.hosts),
                None => _ = numbered.insert(key, row),
            }
        }
        by_kind.into_iter().for_each(|(kind, rows)| match_by_time(unnumbered.entry(kind).or_default(), rows));
    }
    let mut rows: Vec<_> = numbered.into_values().chain(unnumbered.into_values().flatten()).collect();
    for row in &mut rows {
        row.hosts.sort_by_key(|step| order[&step.host]);
        if let Some(slowest) = row.hosts.iter().max_by_key(|step| (step.duration, Reverse(&step.host))) {
            (row.duration, row.slowest_host) = (slowest.duration, slowest.host.clone());
        }
    }
    rows.sort_by_cached_key(|row| (row.hosts.iter().map(|step| (step.start, step.id)).min(), row.name.clone()));
    rows
}

fn align_clocks(hosts: &mut [HostSteps]) {
    let earliest = hosts.iter().filter_map(|host| host.origin_ns).min();
    for host in hosts {
        let shift = host.origin_ns.zip(earliest).map_or(0, |(own, earliest)| i128::from(own - earliest) * 1000);
        host.rows.iter_mut().flat_map(|row| &mut row.hosts).for_each(|step| step.start += Time::from_ps(shift));
    }
}

fn start(row: &StepRow) -> Time {
    row.hosts[0].start
}

fn end(row: &StepRow) -> Time {
    row.hosts[0].start + row.hosts[0].duration
}

/// Pairs steps off in order: two that overlap are the same, unless one of them overlaps the other's successor more.
fn match_by_time(known: &mut Vec<StepRow>, new: Vec<StepRow>) {
    let overlap = |a: &StepRow, b: &StepRow| end(a).min(end(b)) - start(a).max(start(b));
    let (mut new, mut unmatched, mut position) = (new.into_iter().peekable(), Vec::new(), 0);
    while let Some(row) = new.next() {
        let is_better_next = |at: usize| {
            known.get(at + 1).is_some_and(|next| overlap(next, &row) > overlap(&known[at], &row).max(Time::ZERO))
        };
        while position < known.len() && (end(&known[position]) <= start(&row) || is_better_next(position)) {
            position += 1;
        }
        let is_match = |old: &&mut StepRow| {
            overlap(old, &row) > Time::ZERO && new.peek().is_none_or(|next| overlap(old, next) <= overlap(old, &row))
        };
        match known.get_mut(position).filter(is_match) {
            Some(old) => {
                old.hosts.extend(row.hosts);
                position += 1;
            }
            None => unmatched.push(row),
        }
    }
    known.extend(unmatched);
    known.sort_by_key(start);
}
