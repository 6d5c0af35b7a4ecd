//! Plans the job's outputs: which streams are written, and where.

use std::path::{Component, Path, PathBuf};

use weir_connectors::FormatName;
use weir_records::CsvEncoder;

use super::kafka::{End, url_in, without_secrets};
use super::{Job, Output, Stage, Stream, split_named};
use crate::file::LatePolicy;
use crate::names::{alternatives, listed};
use crate::{Error, Hosting, JobFile, Overrides, Result};

/// A stream is written if no operator reads it, or if the job file or the command line names it. Its name is its own,
/// or `OPERATOR.OUTPUT` where several have the same.
pub(super) fn plan(file: &JobFile, flags: &Overrides, stages: &[Stage]) -> Result<Vec<Output>> {
    let mut streams = Vec::new();
    for (stage, plan) in stages.iter().enumerate() {
        let outputs = plan.blueprint.descriptor().outputs.iter().enumerate();
        streams.extend(
            outputs.map(|(output, described)| {
                (plan.id.as_str(), described.name.as_str(), Stream::Output { stage, output })
            }),
        );
        if plan.late == LatePolicy::Output {
            if streams.iter().any(|&(id, name, _)| (id, name) == (&plan.id, "late")) {
                return Err(Error::Invalid(format!(
                    "operator `{}` has an output named `late`, which its windows need",
                    plan.id
                )));
            }
            streams.push((&plan.id, "late", Stream::Late(stage)));
        }
    }
    let is_shared = |name| streams.iter().filter(|stream| stream.1 == name).count() > 1;
    let names: Vec<String> = streams
        .iter()
        .map(|&(id, name, _)| if is_shared(name) { format!("{id}.{name}") } else { name.to_owned() })
        .collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();

    let is_read = |stream| stages.iter().any(|stage| stage.reads(stream));
    let mut paths: Vec<Option<PathBuf>> =
        streams.iter().map(|stream| (!is_read(stream.2)).then(|| "-".into())).collect();
    for (name, table) in &file.job.outputs {
        let position = names.iter().position(|known| known == name.as_ref());
        let unknown = || {
            let names = alternatives(name.as_ref(), names.iter().copied());
            file.error(name.span(), format!("there is no such output; the job has {names}"))
        };
        let path = file.locate(table.path.as_deref(), table.kafka.as_ref());
        let path = path.map_err(|problem| file.error(name.span(), format!("output `{}` {problem}", name.as_ref())))?;
        paths[position.ok_or_else(unknown)?] = Some(path.unwrap_or_else(|| "-".into()));
    }
    // A folder for all outputs goes first, so that a named one overrides it in any order.
    let mut arguments: Vec<_> = flags.outputs.iter().map(|argument| split_named(argument, &names)).collect();
    arguments.sort_by_key(|argument| argument.0.is_some());
    let invalid = |folder, problem| {
        let folder = without_secrets(folder);
        Err(Error::Invalid(format!("--output {folder}: {problem}; the job has {}", listed(names.iter().copied()))))
    };
    for (position, &(output, folder)) in arguments.iter().enumerate() {
        let is_one = paths.iter().flatten().count() == 1;
        match output {
            Some(output) => paths[output] = Some(folder.into()),
            None if folder.split_once('=').is_some_and(|(name, _)| !name.contains('/')) => {
                return invalid(
                    folder,
                    "there is no output of that name (for a folder with `=` in its name, write ./ first)",
                );
            }
            None if position > 0 || !is_one && url_in(folder.as_ref()).is_some() => {
                return invalid(folder, "say which output this is, as NAME=DIR");
            }
            None => {
                for (path, name) in paths.iter_mut().zip(&names).filter_map(|(path, name)| Some((path.as_mut()?, name)))
                {
                    *path = if is_one || folder == "-" { folder.into() } else { Path::new(folder).join(name) };
                }
            }
        }
    }
    let written = paths.into_iter().zip(names.iter().zip(&streams));
    let planned =
        written.filter_map(|(path, (name, stream))| Some(output(file, flags, stages, (name, stream.2), path?)));
    let outputs = planned.collect::<Result<Vec<_>>>()?;
    let printed: Vec<_> = outputs.iter().filter(|output| output.is_stdout()).collect();
    if printed.len() > 1 && printed.iter().any(|output| output.csv.is_some()) {
        let names = listed(printed.iter().map(|output| output.name.as_str()));
        return Err(Error::Invalid(format!(
            "{names} cannot share standard output as CSV; use --output DIR, or NAME=DIR"
        )));
    }
    Ok(outputs)
}

fn output(
    file: &JobFile,
    flags: &Overrides,
    stages: &[Stage],
    (name, from): (&str, Stream),
    path: PathBuf,
) -> Result<Output> {
    let (folder, topic) = match (url_in(&path), &flags.hosting) {
        _ if flags.is_rehearsal => (None, None),
        (Some(url), _) => {
            let (fields, key) = match from {
                Stream::Output { stage, output } => {
                    let keyed = stages[stage].edges.iter().find(|edge| !edge.is_broadcast);
                    let fields = &stages[stage].blueprint.descriptor().outputs[output].fields;
                    (&fields[..], keyed.map_or(&[][..], |edge| &edge.key_fields))
                }
                Stream::Input(_) | Stream::Late(_) => Default::default(),
            };
            let own = file.job.outputs.get_key_value(name);
            let is_flag = flags.outputs.iter().any(|argument| argument.ends_with(url));
            let end = End { file, flags, url, is_flag, table: own.and_then(|(_, table)| table.kafka.as_ref()) };
            let place = own.map_or(0..0, |(name, _)| name.span());
            let invalid = |problem| file.error(place, format!("output `{name}`: {problem}"));
            (None, Some(end.writing(fields, key).map_err(invalid)?))
        }
        (None, Some(hosting)) => (Some(Hosting::output_folder(&hosting.folder, name)), None),
        (None, None) => (Some(path).filter(|path| path != Path::new("-")), None),
    };
    let output = Output { name: name.to_owned(), from, folder, topic, csv: None };
    Ok(Output { csv: csv_encoder(file, flags, stages, &output)?, ..output })
}

/// The encoder of an output that is to be CSV, by the flag, its table, or its folder's extension.
fn csv_encoder(file: &JobFile, flags: &Overrides, stages: &[Stage], output: &Output) -> Result<Option<CsvEncoder>> {
    let (place, table) = file.job.outputs.get_key_value(output.name.as_str()).unzip();
    let fields = match output.from {
        Stream::Output { stage, output } => Some(&stages[stage].blueprint.descriptor().outputs[output].fields),
        Stream::Input(_) | Stream::Late(_) => None,
    };
    // Late records are kept as they came, so the flag leaves them be.
    let named = flags.output_format.filter(|_| fields.is_some()).or(table.and_then(|table| table.format));
    let by_folder = || FormatName::of_path(output.folder.as_ref().filter(|_| flags.hosting.is_none())?);
    if named.or_else(by_folder) != Some(FormatName::Csv) || flags.is_rehearsal {
        return Ok(None);
    }
    let reason = match fields.and_then(|fields| CsvEncoder::new(fields)) {
        _ if output.topic.is_some() => "a topic's messages are JSON",
        _ if flags.hosting.is_some() => "a server's output is JSON lines",
        None => "its rows have no named fields",
        encoder => return Ok(encoder),
    };
    Err(file.error(place.map_or(0..0, |name| name.span()), format!("output `{}` cannot be CSV: {reason}", output.name)))
}

/// Refuses a job that would read the messages that it writes.
pub(super) fn check_topics(job: &Job) -> Result<()> {
    for (input, reading) in job.inputs.iter().filter_map(|input| Some((&input.name, input.origin.reading()?))) {
        if job.outputs.iter().flat_map(|output| &output.topic).any(|writing| writing.topic.is_same(&reading.topic)) {
            let topic = &reading.topic;
            return Err(Error::Invalid(format!("{topic} is input `{input}`, so the job would read what it writes")));
        }
    }
    Ok(())
}

/// Refuses a job that would mix two outputs, or read what it writes.
pub(super) fn check_folders(job: &Job) -> Result<()> {
    let outputs = job.outputs.iter().filter_map(|output| output.folder.as_deref()).chain(job.dead_letters.as_deref());
    let checkpoints = job.checkpoint_location().filter(|location| !location.contains("://")).map(Path::new);
    let written: Vec<_> = outputs.chain(checkpoints).map(|folder| (folder, real_path(folder))).collect();
    let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
    for (position, (folder, real)) in written.iter().enumerate() {
        let invalid = |problem: String| Err(Error::Invalid(format!("{}: {problem}", folder.display())));
        if written[..position].iter().any(|other| other.1 == *real) {
            return invalid("each output, the dead letters and the checkpoints need a folder of their own".to_owned());
        }
        for input in &job.inputs {
            let within = input.origin.path().and_then(|path| real.strip_prefix(real_path(path)).ok());
            if within.is_some_and(|within| !within.components().any(is_hidden)) {
                return invalid(format!("this is within input `{}`, so the job would read what it writes", input.name));
            }
        }
    }
    Ok(())
}

/// The path without links, as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved =
        absolute.ancestors().find_map(|base| Some(base.canonicalize().ok()?.join(absolute.strip_prefix(base).ok()?)));
    resolved.unwrap_or(absolute)
}
