//! Plans the job's outputs: which streams are written, and where.

use std::path::{Component, Path, PathBuf};

use super::{Job, Output, Stage, Stream, listed, split_named};
use crate::file::LatePolicy;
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

    let is_read = |stream| stages.iter().flat_map(|stage| &stage.edges).any(|edge| edge.from == stream);
    let mut paths: Vec<Option<PathBuf>> =
        streams.iter().map(|stream| (!is_read(stream.2)).then(|| "-".into())).collect();
    for (name, table) in &file.job.outputs {
        let position = names.iter().position(|known| known == name.as_ref());
        let unknown = || {
            file.error(name.span(), format!("there is no such output; the job has {}", listed(names.iter().copied())))
        };
        paths[position.ok_or_else(unknown)?] = Some(file.resolve(table.path.as_deref().unwrap_or("-".as_ref())));
    }
    // A folder for all outputs goes first, so that a named one overrides it in any order.
    let mut arguments: Vec<_> = flags.outputs.iter().map(|argument| split_named(argument, &names)).collect();
    arguments.sort_by_key(|argument| argument.0.is_some());
    let invalid = |folder, problem| {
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
            None if position > 0 => return invalid(folder, "say which output this is, as NAME=DIR"),
            None => {
                for (path, name) in paths.iter_mut().zip(&names).filter_map(|(path, name)| Some((path.as_mut()?, name)))
                {
                    *path = if is_one || folder == "-" { folder.into() } else { Path::new(folder).join(name) };
                }
            }
        }
    }
    let output = |((path, name), stream): ((Option<PathBuf>, &&str), &(_, _, Stream))| {
        let folder = match (path?, &flags.hosting) {
            _ if flags.is_rehearsal => None,
            (_, Some(hosting)) => Some(Hosting::output_folder(&hosting.folder, name)),
            (path, None) => Some(path).filter(|path| path != Path::new("-")),
        };
        Some(Output { name: (*name).to_owned(), from: stream.2, folder })
    };
    Ok(paths.into_iter().zip(&names).zip(&streams).filter_map(output).collect())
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
