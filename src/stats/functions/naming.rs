//! Names the functions of a stripped program from an unstripped copy.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::symbols::name_offsets;
use crate::trace::model::Value;
use crate::trace::model::samples::{NONE, Samples};
use crate::{Error, Profile, Result};

pub fn with_names(mut profile: Profile, files: &[PathBuf]) -> Result<Profile> {
    if files.is_empty() {
        return Ok(profile);
    }
    let mut readings = profile.trace.readings();
    if readings.stacks.binaries.is_empty() {
        return Ok(profile);
    }
    let mut refusals = Vec::new();
    for file in files {
        if let Err(cause) = name_from(&mut readings.stacks, file) {
            refusals.push(Error::Symbols { path: file.clone(), cause });
        }
    }
    if refusals.len() == files.len() {
        return Err(refusals.swap_remove(0));
    }
    profile.trace.warnings.extend(refusals.iter().map(Error::to_string));
    profile.trace.set_readings(readings);
    Ok(Profile::new(profile.trace))
}

/// Names the frames of whichever binary has the file's build id. If none has, it says why the program does not.
fn name_from(samples: &mut Samples, file: &Path) -> io::Result<()> {
    let mut refusal = io::Error::other("no sampled binary has its build id");
    for (id, binary) in &mut samples.binaries {
        let mut frames: Vec<_> = samples.frames.values_mut().filter(|frame| frame.binary == *id).collect();
        let offsets: Vec<_> = frames.iter().map(|frame| frame.offset).collect();
        let names = match name_offsets(file, &binary.build_id, &offsets) {
            Ok(names) if names.is_stripped => return Err(io::Error::other("it is stripped too")),
            Ok(names) => names,
            Err(cause) if binary.is_program => {
                let build_id = Value::Bytes(&binary.build_id);
                refusal = io::Error::other(format!("{cause}; the program's build id is \"{build_id}\""));
                continue;
            }
            Err(_) => continue,
        };
        binary.is_stripped = false;
        let mut ids = BTreeMap::new();
        for frame in &mut frames {
            let Some(symbol) = names.get(frame.offset) else { continue };
            frame.function = *ids.entry(symbol.offsets.start).or_insert_with(|| {
                let last = samples.functions.last_key_value().map_or(NONE, |(id, _)| *id);
                // Only a damaged file has used up the ids.
                let Some(id) = last.checked_add(1) else { return NONE };
                samples.functions.insert(id, symbol.name.clone());
                id
            });
        }
        return Ok(());
    }
    Err(refusal)
}
