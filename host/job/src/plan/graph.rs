//! A job's shape, for those who draw it.

use serde::Serialize;

use super::{Job, Stream};

/// An input, an operator or an output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Node {
    /// Which of those it is.
    pub kind: NodeKind,
    /// Its name or id.
    pub name: String,
    /// The nodes that it reads from, as positions in the graph, each with a word on how. They come before it.
    pub from: Vec<(usize, String)>,
}

/// What a node is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    /// An input.
    Input,
    /// An operator.
    Operator,
    /// An output that is written.
    Output,
}

impl Job {
    /// The inputs, then the operators, then the outputs.
    pub fn graph(&self) -> Vec<Node> {
        let place = |stream| match stream {
            Stream::Input(input) => input,
            Stream::Output { stage, .. } | Stream::Late(stage) => self.inputs.len() + stage,
        };
        let node = |kind, name: &String, from| Node { kind, name: name.clone(), from };
        let inputs = self.inputs.iter().map(|input| node(NodeKind::Input, &input.name, Vec::new()));
        let operators = self.stages.iter().map(|stage| {
            let edges = stage.edges.iter().map(|edge| {
                (place(edge.from), if edge.is_broadcast { "broadcast".to_owned() } else { edge.key_fields.join(", ") })
            });
            node(NodeKind::Operator, &stage.id, edges.collect())
        });
        let outputs = self.outputs.iter().map(|output| {
            let how = if matches!(output.from, Stream::Late(_)) { "late" } else { "" };
            node(NodeKind::Output, &output.name, vec![(place(output.from), how.to_owned())])
        });
        inputs.chain(operators).chain(outputs).collect()
    }
}
