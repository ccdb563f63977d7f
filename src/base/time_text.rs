//! Times in a readable unit.

use std::fmt;

use super::time::Time;

struct Unit {
    symbol: &'static str,
    ns: f64,
    /// The shortest time shown in this unit. In the next smaller unit, it would round up to one digit too many.
    from_ns: f64,
}

/// The units, largest first.
const UNITS: [Unit; 5] = [
    Unit { symbol: "h", ns: 3600e9, from_ns: 5997e9 },
    Unit { symbol: "min", ns: 60e9, from_ns: 99.95e9 },
    Unit { symbol: "s", ns: 1e9, from_ns: 999.5e6 },
    Unit { symbol: "ms", ns: 1e6, from_ns: 999.5e3 },
    Unit { symbol: "µs", ns: 1e3, from_ns: 999.5 },
];

/// Formats the time to three significant figures, such as `1.25 ms`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ns = self.ns() as f64;
        let sign = if f.sign_plus() && ns > 0.0 { "+" } else { "" };
        let Some(unit) = UNITS.iter().find(|unit| ns.abs() >= unit.from_ns) else {
            return f.pad(&format!("{sign}{ns} ns"));
        };
        let amount = ns / unit.ns;
        let decimals = match amount.abs() {
            ..9.995 => 2,
            ..99.95 => 1,
            _ => 0,
        };
        f.pad(&format!("{sign}{amount:.decimals$} {}", unit.symbol))
    }
}

#[cfg(test)]
mod tests {
    use super::Time;

    #[test]
    fn times_show_three_figures_in_a_fitting_unit() {
        let shown = [0, 999, 1000, 12_345, 999_600, -2_500_000, 59_000_000_000, 600_000_000_000_i64]
            .map(|ns| Time::from_ns(ns).to_string());
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 µs", "12.3 µs", "1.00 ms", "-2.50 ms", "59.0 s", "10.0 min"]);
    }
}
