//! Plans the job's inputs: where each is, its event time, and the columns that its readers need.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_connectors::{FormatName, ReadOptions};
use weir_records::{DecimalMark, Decoder, Projection, TimeParser};

use super::kafka::{End, url_in, without_secrets};
use super::wiring::Wiring;
use super::{EventTime, Input, Origin, Stream, split_named};
use crate::names::{alternatives, listed};
use crate::{Error, JobFile, Overrides, Result};

const DAY_MILLIS: i64 = 86_400_000;

/// Inputs whose columns are still being gathered.
pub(super) struct Planner {
    pub inputs: Vec<Draft>,
}

pub(super) struct Draft {
    pub name: String,
    pub projection: Projection,
    pub time: Option<EventTime>,
    pub options: ReadOptions,
    origin: Origin,
    times: TimeParser,
    decimal_mark: Option<DecimalMark>,
    is_broadcast: bool,
}

impl Planner {
    pub fn new(
        file: &JobFile,
        flags: &Overrides,
        wiring: &Wiring<'_>,
        parallelism: usize,
        batch_rows: usize,
    ) -> Result<Self> {
        let is_broadcast = |input: usize| {
            let mut edges = wiring
                .operators
                .iter()
                .flat_map(|operator| operator.sources.iter().zip(&operator.loaded.component.descriptor().inputs));
            edges.all(|(&source, described)| source != Stream::Input(input) || described.broadcast)
        };
        let names: Vec<&str> = wiring.inputs.iter().map(|input| input.0.as_str()).collect();
        let main_inputs: Vec<_> = (0..names.len()).filter(|&input| !is_broadcast(input)).collect();
        let given_paths = given_paths(flags, &names, &main_inputs)?;

        let hosted_files = flags.hosting.iter().flat_map(|hosting| hosting.files.keys());
        if let Some(unknown) = hosted_files.chain(&flags.supplied).find(|name| !names.contains(&name.as_str())) {
            let names = alternatives(unknown, names);
            return Err(Error::Invalid(format!("there is no input `{unknown}`; the job has {names}")));
        }

        let mut inputs = Vec::new();
        for (position, ((name, place), given_path)) in wiring.inputs.iter().zip(given_paths).enumerate() {
            let table = file.job.inputs.get(name.as_str()).cloned().unwrap_or_default();
            let invalid = |problem: &str| Err(file.error(place.clone(), format!("input `{name}` {problem}")));
            let is_main = main_inputs.contains(&position);
            let format = flags.format.filter(|_| is_main).or(table.format);
            let is_flag = given_path.is_some();
            let path = match file.locate(table.path.as_deref(), table.kafka.as_ref()) {
                Ok(own) => given_path.or(own),
                Err(problem) => return invalid(problem),
            };
            let mut is_endless = table.follow;
            let origin = match (&flags.hosting, path.as_deref()) {
                _ if flags.is_rehearsal => Origin::Script,
                (Some(hosting), _) if let Some(path) = hosting.files.get(name) => {
                    hosting.tenant_files.check(path).map(|()| Origin::Files(path.clone()))?
                }
                (_, Some(path)) if let Some(url) = url_in(path) => {
                    if format == Some(FormatName::Csv) {
                        return invalid("is a topic, whose messages must be JSON");
                    }
                    let (reading, ends) = End { file, flags, url, is_flag, table: table.kafka.as_ref() }
                        .reading(name)
                        .map_err(|problem| file.error(place.clone(), format!("input `{name}`: {problem}")))?;
                    is_endless |= !ends;
                    Origin::Topic(reading)
                }
                (_, Some(_)) if table.path.as_ref().is_some_and(|path| path.as_os_str().is_empty()) && !is_flag => {
                    return invalid("has an empty `path`");
                }
                _ if flags.supplied.contains(name) => Origin::Posted,
                (Some(_), _) => Origin::Posted,
                (None, Some(path)) => origin_of(path.to_owned()),
                _ if main_inputs == [position] && !std::io::stdin().is_terminal() => Origin::StandardInput,
                _ => return invalid(&format!("needs a `path` in the job file, or --input {name}=PATH")),
            };
            let follow = (flags.follow || is_endless || flags.hosting.is_some()) && !flags.is_rehearsal;
            let bound = flags.disorder.filter(|_| is_main).map(crate::file::Span).or(table.disorder.map(|span| span.0));
            let bound = bound.filter(|_| !flags.is_rehearsal);
            let decimal_mark = flags.decimal.filter(|_| is_main).or(table.decimal);
            let time_format = flags.time_format.clone().filter(|_| is_main).or(table.time_format.map(|text| text.0));
            let times = TimeParser {
                format: time_format.unwrap_or_default(),
                zone: table.zone.map(|zone| zone.0).unwrap_or_default(),
            };
            let time = match (flags.time.clone().filter(|_| is_main).or(table.time), bound) {
                (None, None) => None,
                (None, Some(_)) => return invalid("has a `disorder` bound, but no `time` field for it to apply to"),
                (Some(_), None) if follow || flags.no_drain => {
                    return invalid(
                        "does not end, so its watermark needs a bound, such as `disorder = \"5s\"` or --disorder 5s",
                    );
                }
                (Some(field), bound) => {
                    let max_future =
                        table.max_future.map_or(Some(DAY_MILLIS), |limit| limit.0.0.map(|span| span.millis()));
                    Some(EventTime {
                        field,
                        zone: times.zone.clone(),
                        bound: bound.map(|span| span.millis()),
                        max_future: bound.and(max_future),
                    })
                }
            };
            let options = ReadOptions {
                format,
                // About a batch for each task, at a usual size of record.
                chunk_bytes: (batch_rows.saturating_mul(64 * parallelism)).clamp(512, 4 << 20),
                interleave: flags.interleave || table.interleave,
                follow,
                idle_timeout: table.idle_timeout.map(|span| span.0.0),
                confinement: flags.hosting.as_ref().map(|hosting| hosting.tenant_files.clone()),
                ..ReadOptions::default()
            };
            let mut projection = Projection::default();
            time.iter().for_each(|time| projection.time(&time.field));
            inputs.push(Draft {
                name: name.clone(),
                projection,
                time,
                options,
                origin,
                times,
                decimal_mark,
                is_broadcast: !is_main,
            });
        }
        if inputs.iter().filter(|input| input.origin == Origin::StandardInput).count() > 1 {
            return Err(Error::Invalid("only one input can be read from standard input".to_owned()));
        }
        Ok(Self { inputs })
    }

    pub fn finish(self) -> Vec<Input> {
        let finish = |Draft { name, projection, time, options, origin, times, decimal_mark, is_broadcast }| Input {
            name,
            origin,
            options: ReadOptions { needed_fields: projection.needed().into(), ..options },
            decoder: Arc::new(Decoder::new(projection, times).with_decimal_mark(decimal_mark)),
            time,
            is_broadcast,
        };
        self.inputs.into_iter().map(finish).collect()
    }
}

fn origin_of(path: PathBuf) -> Origin {
    match path.metadata() {
        _ if path == Path::new("-") => Origin::StandardInput,
        Ok(found) if !found.is_file() && !found.is_dir() => Origin::Pipe(path),
        _ => Origin::Files(path),
    }
}

/// The path that `--input` gives each input.
fn given_paths(flags: &Overrides, names: &[&str], main_inputs: &[usize]) -> Result<Vec<Option<PathBuf>>> {
    let mut paths = vec![None; names.len()];
    for argument in &flags.inputs {
        let inputs = || listed(names.iter().copied());
        let invalid =
            |problem: String| Err(Error::Invalid(format!("--input {}: {problem}", without_secrets(argument))));
        let (input, path) = match (split_named(argument, names), main_inputs) {
            ((Some(input), path), _) => (input, path),
            ((None, path), _) if path.contains('=') && url_in(path.as_ref()).is_none() && !Path::new(path).exists() => {
                return invalid(format!("there is no such file, and no input of that name; the job has {}", inputs()));
            }
            ((None, path), &[only]) => (only, path),
            _ => return invalid(format!("say which input this is, as NAME=PATH; the job has {}", inputs())),
        };
        if paths[input].replace(PathBuf::from(path)).is_some() {
            return invalid(format!(
                "input `{}` has a path already; to read several files, name their folder",
                names[input]
            ));
        }
    }
    Ok(paths)
}
