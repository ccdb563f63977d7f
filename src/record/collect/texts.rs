//! Remembers recent strings by their words, so that a repeated one needs neither decoding nor the lock.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use traceme_core::__runtime::Text;

use super::plans::Plan;
use super::types::{Named, Types};
use crate::trace::model::Str;

const PLACE_BITS: u32 = 12;
/// 2^64 divided by the golden ratio, which spreads a product over its top bits.
const FIBONACCI: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
struct KnownText<'a> {
    text: Text<'a>,
    id: Str,
    /// The site that last had it as a run-time name, and the type that it gave.
    as_name: Option<(u32, Named)>,
}

pub struct TextCache<'a> {
    places: Vec<Option<KnownText<'a>>>,
    bytes: Vec<u8>,
}

impl<'a> TextCache<'a> {
    pub fn new() -> Self {
        Self { places: vec![None; 1 << PLACE_BITS], bytes: Vec::new() }
    }

    #[inline(always)]
    pub fn intern(&mut self, text: Text<'a>, types: &Mutex<&mut Types>) -> Str {
        self.find_or_add(text, types).id
    }

    /// The type of the events of this site that have this run-time name.
    #[inline(always)]
    pub fn name(&mut self, text: Text<'a>, site: u32, plan: &Plan, types: &Mutex<&mut Types>) -> Named {
        let known = self.find_or_add(text, types);
        match known.as_name {
            Some((last_site, named)) if last_site == site => named,
            _ => {
                let named = types.lock().get(known.id, plan.site);
                known.as_name = Some((site, named));
                named
            }
        }
    }

    #[inline(always)]
    fn find_or_add(&mut self, text: Text<'a>, types: &Mutex<&mut Types>) -> &mut KnownText<'a> {
        let mut hash = 0_u64;
        for word in text.words {
            hash = (hash.rotate_left(23) ^ word.load(Relaxed)).wrapping_mul(FIBONACCI);
        }
        let place = &mut self.places[(hash >> (u64::BITS - PLACE_BITS)) as usize];
        if place.is_some_and(|known| known.text != text) {
            *place = None;
        }
        place.get_or_insert_with(|| {
            self.bytes.clear();
            text.append_to(&mut self.bytes);
            let decoded = String::from_utf8_lossy(&self.bytes);
            KnownText { text, id: types.lock().trace.strings.intern(&decoded), as_name: None }
        })
    }
}
