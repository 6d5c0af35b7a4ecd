//! Opens each input where the job left off.

use std::fs::File;

use weir_connectors::kafka::TopicSource;
use weir_connectors::{FileSource, FormatName, Position, ReadOptions, Source, StreamSource};

use crate::plan::{Input, Origin};
use crate::{Environment, Job, JobState, Result};

pub(crate) fn open(job: &Job, environment: &Environment, state: &JobState) -> Result<Vec<Box<dyn Source>>> {
    job.inputs.iter().map(|input| open_one(input, environment, state)).collect()
}

fn open_one(input: &Input, environment: &Environment, state: &JobState) -> Result<Box<dyn Source>> {
    Ok(match &input.origin {
        Origin::StandardInput => Box::new(StreamSource::new("standard input", || Ok(std::io::stdin()), &input.options)),
        Origin::Pipe(path) => {
            let options =
                ReadOptions { format: input.options.format.or(FormatName::of_path(path)), ..input.options.clone() };
            let path = path.clone();
            Box::new(StreamSource::new(&path.display().to_string(), || File::open(path), &options))
        }
        Origin::Files(path) => {
            let positions: Vec<_> = state.positions(&input.name).filter_map(Position::as_file).cloned().collect();
            Box::new(FileSource::open(path, input.options.clone(), &positions)?)
        }
        Origin::Topic(reading) => {
            let positions = state.positions(&input.name).filter_map(Position::as_partition).cloned().collect();
            Box::new(TopicSource::open(reading, &input.options, positions, environment.alert())?)
        }
        Origin::Posted | Origin::Script => {
            let supply = environment.supply.as_ref().expect("whoever asks for such inputs supplies them");
            supply(&input.name, &input.options, &state.positions(&input.name).cloned().collect::<Vec<_>>())?
        }
    })
}
