//! The field numbers of the XSpace messages, for code that reads and writes them without the structs of `proto`.

pub mod xspace {
    pub const PLANES: u64 = 1;
    pub const ERRORS: u64 = 2;
    pub const WARNINGS: u64 = 3;
    pub const HOSTNAMES: u64 = 4;
    pub const KNOWN: &[u64] = &[PLANES, ERRORS, WARNINGS, HOSTNAMES];
}

pub mod xplane {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const LINES: u64 = 3;
    pub const EVENT_METADATA: u64 = 4;
    pub const STAT_METADATA: u64 = 5;
    pub const STATS: u64 = 6;
    pub const KNOWN: &[u64] = &[ID, NAME, LINES, EVENT_METADATA, STAT_METADATA, STATS];
}

pub mod xline {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const TIMESTAMP_NS: u64 = 3;
    pub const EVENTS: u64 = 4;
    pub const DURATION_PS: u64 = 9;
    pub const DISPLAY_ID: u64 = 10;
    pub const DISPLAY_NAME: u64 = 11;
    pub const KNOWN: &[u64] = &[ID, NAME, TIMESTAMP_NS, EVENTS, DURATION_PS, DISPLAY_ID, DISPLAY_NAME];
}

pub mod xevent {
    pub const METADATA_ID: u64 = 1;
    pub const OFFSET_PS: u64 = 2;
    pub const DURATION_PS: u64 = 3;
    pub const STATS: u64 = 4;
    pub const NUM_OCCURRENCES: u64 = 5;
    pub const KNOWN: &[u64] = &[METADATA_ID, OFFSET_PS, DURATION_PS, STATS, NUM_OCCURRENCES];
}

pub mod xstat {
    pub const METADATA_ID: u64 = 1;
    pub const DOUBLE: u64 = 2;
    pub const UINT64: u64 = 3;
    pub const INT64: u64 = 4;
    pub const STR: u64 = 5;
    pub const BYTES: u64 = 6;
    pub const REF: u64 = 7;
    pub const KNOWN: &[u64] = &[METADATA_ID, DOUBLE, UINT64, INT64, STR, BYTES, REF];
}

pub mod xevent_metadata {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const METADATA: u64 = 3;
    pub const DISPLAY_NAME: u64 = 4;
    pub const STATS: u64 = 5;
    pub const CHILD_ID: u64 = 6;
    pub const KNOWN: &[u64] = &[ID, NAME, METADATA, DISPLAY_NAME, STATS, CHILD_ID];
}

pub mod xstat_metadata {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const DESCRIPTION: u64 = 3;
    pub const KNOWN: &[u64] = &[ID, NAME, DESCRIPTION];
}

/// Protobuf writes a map as one such message for each entry.
pub mod map_entry {
    pub const KEY: u64 = 1;
    pub const VALUE: u64 = 2;
}
