//! `Message` for `OpStats`. Unlike a derived one, it names in the diagnostics each field that decoding leaves out.

use std::collections::BTreeSet;

use prost::bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType, btree_map, message, string, uint32, uint64};
use prost::{DecodeError, Message};

use super::schema::OP_STATS;
use super::{walk, warning, warnings_of};
use crate::stats::op_stats::proto::OpStats;

const CORES: u32 = 11;
const PROGRAMS: u32 = 12;
/// How many warnings are searched for a repeat. Searching all would take quadratic time in a damaged message.
const RECENT_WARNINGS: usize = 256;

/// Decodes without a warning, for a caller that sees to the unknown fields itself.
pub fn decode_known(mut bytes: &[u8]) -> Result<OpStats, DecodeError> {
    let mut stats = OpStats::default();
    while !bytes.is_empty() {
        let (number, wire_type) = encoding::decode_key(&mut bytes)?;
        merge_known(&mut stats, number, wire_type, &mut bytes, DecodeContext::default())?;
    }
    Ok(stats)
}

/// Takes the numbers of the fields that hold one message.
macro_rules! codec {
    ($($number:literal $field:ident)*) => {
        fn merge_known(
            stats: &mut OpStats,
            number: u32,
            wire_type: WireType,
            buf: &mut impl Buf,
            context: DecodeContext,
        ) -> Result<(), DecodeError> {
            match number {
                $($number => message::merge(wire_type, stats.$field.get_or_insert_default(), buf, context),)*
                CORES | PROGRAMS if wire_type != WireType::LengthDelimited => {
                    encoding::check_wire_type(WireType::LengthDelimited, wire_type)
                }
                CORES => btree_map::merge(uint32::merge, message::merge, &mut stats.core_id_to_details, buf, context),
                PROGRAMS => {
                    btree_map::merge(uint64::merge, string::merge, &mut stats.program_id_to_name_map, buf, context)
                }
                _ => encoding::skip_field(wire_type, number, buf, context),
            }
        }

        fn encode_messages(stats: &OpStats, buf: &mut impl BufMut) {
            $(if let Some(field) = &stats.$field {
                message::encode($number, field, buf);
            })*
        }

        fn messages_len(stats: &OpStats) -> usize {
            0 $(+ stats.$field.as_ref().map_or(0, |field| message::encoded_len($number, field)))*
        }
    };
}

codec! {
    1 host_op_metrics_db
    2 device_op_metrics_db
    3 perf_env
    4 step_db
    5 run_environment
    6 kernel_stats_db
    8 tf_function_db
    9 diagnostics
    10 hlo_metrics_db_complete_steps_only
}

fn warn_of(stats: &mut OpStats, field_name: &str) {
    let warning = warning(field_name);
    let warnings = warnings_of(stats);
    if !warnings.iter().rev().take(RECENT_WARNINGS).any(|earlier| *earlier == warning) {
        warnings.push(warning);
    }
}

impl Message for OpStats {
    fn merge_field(
        &mut self,
        number: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if !OP_STATS.knows(number) {
            warn_of(self, &OP_STATS.field_name(number));
            return encoding::skip_field(wire_type, number, buf, context);
        }
        // The field is read twice, and a `Buf` cannot go back.
        let mut value = Vec::new();
        encoding::bytes::merge(wire_type, &mut value, buf, context.clone())?;
        let mut field = Vec::new();
        walk::put_delimited(number, &value, &mut field);
        drop(value);
        merge_known(self, number, wire_type, &mut &field[encoding::key_len(number)..], context)?;

        let mut names = BTreeSet::new();
        walk::visit(&field, |part| {
            names.extend(part.unknown_fields().map(|field| part.schema.field_name(field.number)))
        });
        for name in names {
            warn_of(self, &name);
        }
        Ok(())
    }

    fn encode_raw(&self, buf: &mut impl BufMut) {
        encode_messages(self, buf);
        let (cores, programs) = (&self.core_id_to_details, &self.program_id_to_name_map);
        btree_map::encode(
            uint32::encode,
            uint32::encoded_len,
            message::encode,
            message::encoded_len,
            CORES,
            cores,
            buf,
        );
        btree_map::encode(
            uint64::encode,
            uint64::encoded_len,
            string::encode,
            string::encoded_len,
            PROGRAMS,
            programs,
            buf,
        );
    }

    fn encoded_len(&self) -> usize {
        messages_len(self)
            + btree_map::encoded_len(uint32::encoded_len, message::encoded_len, CORES, &self.core_id_to_details)
            + btree_map::encoded_len(uint64::encoded_len, string::encoded_len, PROGRAMS, &self.program_id_to_name_map)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
