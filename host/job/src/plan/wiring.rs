//! Finds what each operator's inputs read, and puts the operators in order.

use std::ops::Range;

use super::Stream;
use super::operators::Loaded;
use crate::names::alternatives;
use crate::{JobFile, Result};

pub(super) struct Wiring<'a> {
    /// Each input's name, and where the job file has it.
    pub inputs: Vec<(String, Range<usize>)>,
    /// Each comes after those that it reads from.
    pub operators: Vec<Wired<'a>>,
}

pub(super) struct Wired<'a> {
    pub loaded: Loaded<'a>,
    /// What each of its inputs reads.
    pub sources: Vec<Stream>,
}

/// An operator's input reads the stream that its `from` names, or else the one of its own name. Where that leaves
/// one of each over, they belong together. A job that declares no inputs has those that its operators need.
pub(super) fn connect<'a>(file: &'a JobFile, operators: Vec<Loaded<'a>>) -> Result<Wiring<'a>> {
    let mut inputs: Vec<_> = file.job.inputs.keys().map(|name| (name.as_ref().clone(), name.span())).collect();
    let mut sources: Vec<Vec<Option<Stream>>> = Vec::new();
    for (position, operator) in operators.iter().enumerate() {
        let described = &operator.component.descriptor().inputs;
        let names = || described.iter().map(|input| input.name.as_str());
        if let Some(unknown) = operator.table.inputs.keys().find(|name| !names().any(|known| known == name.as_ref())) {
            let names = alternatives(unknown.as_ref(), names());
            return Err(file.error(unknown.span(), format!("the component has no such input; it has {names}")));
        }
        let mut own = Vec::new();
        for name in names() {
            let from = operator.table.inputs.get(name).and_then(|edge| edge.from.as_ref());
            let wanted = from.map_or(name, |from| from.as_ref());
            let place = from.map_or(operator.id.span(), |from| from.span());
            own.push(match streams_named(wanted, &inputs, &operators, position)[..] {
                [stream] => Some(stream),
                [] if from.is_some() => {
                    return Err(file.error(
                        place,
                        format!("there is no such stream; there is {}", all_streams(wanted, &inputs, &operators)),
                    ));
                }
                [] if file.job.inputs.is_empty() => {
                    inputs.push((name.to_owned(), 0..0));
                    Some(Stream::Input(inputs.len() - 1))
                }
                [] => None,
                _ => {
                    let message =
                        format!("several outputs match `{wanted}`; set `inputs.{name}.from = \"OPERATOR.OUTPUT\"`");
                    return Err(file.error(place, message));
                }
            });
        }
        sources.push(own);
    }

    let is_read =
        |sources: &[Vec<_>], input| sources.iter().flatten().any(|&source| source == Some(Stream::Input(input)));
    let unread: Vec<_> = (0..inputs.len()).filter(|&input| !is_read(&sources, input)).collect();
    let mut unconnected: Vec<_> = sources.iter_mut().flatten().filter(|source| source.is_none()).collect();
    if let ([source], &[input]) = (&mut unconnected[..], &unread[..]) {
        **source = Some(Stream::Input(input));
    }
    let mut wired = Vec::new();
    for (operator, own) in operators.iter().zip(&sources) {
        if let Some(position) = own.iter().position(Option::is_none) {
            let name = &operator.component.descriptor().inputs[position].name;
            let streams = all_streams(name, &inputs, &operators);
            let message = format!(
                "nothing feeds its input `{name}`; add [inputs.{name}], or set `inputs.{name}.from` to one of {streams}"
            );
            return Err(file.error(operator.id.span(), message));
        }
        wired.push(own.iter().flatten().copied().collect());
    }
    if let Some(input) = (0..inputs.len()).find(|&input| !is_read(&sources, input)) {
        return Err(file.error(
            inputs[input].1.clone(),
            "no operator reads this input; name it in an operator's `inputs.NAME.from`",
        ));
    }
    let operators = operators.into_iter().zip(wired).map(|(loaded, sources)| Wired { loaded, sources }).collect();
    Ok(Wiring { inputs, operators: in_order(file, operators)? })
}

/// The job's input of this name or else, of operators other than `reader`, the outputs that it may stand for:
/// `OUTPUT`, `OPERATOR.OUTPUT` or `OPERATOR`.
fn streams_named(
    name: &str,
    inputs: &[(String, Range<usize>)],
    operators: &[Loaded<'_>],
    reader: usize,
) -> Vec<Stream> {
    if let Some(input) = inputs.iter().position(|input| input.0 == name) {
        return vec![Stream::Input(input)];
    }
    let mut streams = Vec::new();
    for (stage, operator) in operators.iter().enumerate().filter(|&(stage, _)| stage != reader) {
        let id = operator.id.as_ref();
        for (output, described) in operator.component.descriptor().outputs.iter().enumerate() {
            let matches = name == described.name || name == id || name.split_once('.') == Some((id, &described.name));
            streams.extend(matches.then_some(Stream::Output { stage, output }));
        }
    }
    streams
}

fn all_streams(wanted: &str, inputs: &[(String, Range<usize>)], operators: &[Loaded<'_>]) -> String {
    let outputs = operators.iter().flat_map(|operator| {
        operator.component.descriptor().outputs.iter().map(|output| format!("{}.{}", operator.id.as_ref(), output.name))
    });
    let names: Vec<_> = inputs.iter().map(|input| input.0.clone()).chain(outputs).collect();
    alternatives(wanted, names.iter().map(String::as_str))
}

/// Sorts the operators so that each follows those that it reads from, and renumbers the streams to match.
fn in_order<'a>(file: &JobFile, operators: Vec<Wired<'a>>) -> Result<Vec<Wired<'a>>> {
    let mut waiting: Vec<_> = operators.into_iter().enumerate().collect();
    let (mut placed, mut ordered) = (Vec::new(), Vec::new());
    while !waiting.is_empty() {
        let renumber = |&source: &Stream| match source {
            Stream::Output { stage, output } => {
                Some(Stream::Output { stage: placed.iter().position(|&old| old == stage)?, output })
            }
            other => Some(other),
        };
        let ready = waiting.iter().enumerate().find_map(|(at, (_, operator))| {
            Some((at, operator.sources.iter().map(renumber).collect::<Option<Vec<_>>>()?))
        });
        let Some((at, sources)) = ready else {
            return Err(file.error(
                waiting[0].1.loaded.id.span(),
                "its input depends on a cycle of operators, and a job can have none",
            ));
        };
        let (old, operator) = waiting.remove(at);
        placed.push(old);
        ordered.push(Wired { sources, ..operator });
    }
    Ok(ordered)
}
