//! Reading, grouping and statistics, on traces with literal timestamps and on recorded ones.

mod literal;
