//! Opens each input where the job left off.

use std::fs::File;

use weir_connectors::{FileSource, FormatName, ReadOptions, Source, StreamSource};

use crate::plan::{Input, Origin};
use crate::{Environment, Job, JobState, Result};

pub(super) fn open(job: &Job, environment: &Environment, state: &JobState) -> Result<Vec<Box<dyn Source>>> {
    job.inputs.iter().map(|input| open_one(input, environment, state)).collect()
}

fn open_one(input: &Input, environment: &Environment, state: &JobState) -> Result<Box<dyn Source>> {
    Ok(match &input.origin {
        Origin::StandardInput => Box::new(StreamSource::new("standard input", || Ok(std::io::stdin()), &input.options)),
        Origin::Pipe(path) => {
            let options = ReadOptions { format: input.options.format.or(FormatName::of_path(path)), ..input.options };
            let path = path.clone();
            Box::new(StreamSource::new(&path.display().to_string(), || File::open(path), &options))
        }
        Origin::Files(path) => {
            let positions: Vec<_> =
                state.inputs[&input.name].splits.iter().map(|split| split.position.clone()).collect();
            Box::new(FileSource::open(path, input.options.clone(), &positions)?)
        }
        Origin::Script => environment.supply.as_ref().expect("a rehearsal supplies its inputs")(&input.name)?,
    })
}
