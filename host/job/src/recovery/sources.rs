//! Opens each input where the job left off.

use std::fs::File;

use weir_connectors::{FileSource, FormatName, ReadOptions, Source, StreamSource};

use crate::plan::Input;
use crate::{Job, JobState, Result};

pub(super) fn open(job: &Job, state: &JobState) -> Result<Vec<Box<dyn Source>>> {
    job.inputs.iter().map(|input| open_one(input, state)).collect()
}

fn open_one(input: &Input, state: &JobState) -> Result<Box<dyn Source>> {
    let Some(path) = input.path.clone() else {
        return Ok(Box::new(StreamSource::new("standard input", || Ok(std::io::stdin()), &input.options)));
    };
    if !input.is_replayable {
        let options = ReadOptions { format: input.options.format.or(FormatName::of_path(&path)), ..input.options };
        return Ok(Box::new(StreamSource::new(&path.display().to_string(), || File::open(path), &options)));
    }
    let positions: Vec<_> = state.inputs[&input.name].splits.iter().map(|split| split.position.clone()).collect();
    Ok(Box::new(FileSource::open(&path, input.options.clone(), &positions)?))
}
