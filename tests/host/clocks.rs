//! The processor's counter is used only where the kernel trusts it.

use std::time::Instant;

use traceme::{HostTracer, Options, trace_me};
use traceme_core::__runtime::nominal_ns_per_tick;

use super::support::*;

cases! {
    the_counter_is_used_only_where_the_kernel_keeps_time_by_it: times_a_scope needs Namespaces,
}

fn times_a_scope(_: &str) {
    let tracer = HostTracer::start(Options::default()).unwrap();
    let started = Instant::now();
    {
        trace_me!("sleep");
        std::thread::sleep(DEADLINE);
    }
    let elapsed = started.elapsed();
    let duration = tracer.stop().events().next().unwrap().duration();
    assert!(DEADLINE.mul_f64(0.999) <= duration && duration <= elapsed.mul_f64(1.001), "{duration:?} of {elapsed:?}");
    println!("{}", if nominal_ns_per_tick() == 1.0 { "steady clock" } else { "counter" });
}

fn the_counter_is_used_only_where_the_kernel_keeps_time_by_it(scene: &Scene) {
    let clock_under = |current: &str, available: &str| {
        let script = format!(
            "cd /sys/devices/system/clocksource; mount -t tmpfs none clocksource0
            echo {current} >clocksource0/current_clocksource; echo {available} >clocksource0/available_clocksource
            \"$@\""
        );
        scene.script_on_own_machine("1m", &script, "", &[]).finish()
    };
    for (current, available) in [("hpet", "tsc hpet"), ("acpi_pm", "acpi_pm"), ("kvm-clock", "kvm-clock hpet")] {
        assert_eq!(clock_under(current, available), "steady clock\n", "{current}");
    }
    let has_counter = std::fs::read_to_string("/proc/cpuinfo").unwrap().contains("nonstop_tsc");
    for (current, available) in [("tsc", "tsc hpet"), ("kvm-clock", "kvm-clock tsc")] {
        assert!(clock_under(current, available) == "counter\n" || !has_counter, "{current}");
    }
}
