//! The parts of a job's saved state that `--drop-state` can discard.

use std::fmt;

/// A part of a job's saved state. Parts of different kinds may have the same name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// An input's positions.
    Input(String),
    /// An output's pending rows.
    Output(String),
    /// All that an operator holds.
    Operator(String),
    /// One state, as `OPERATOR.STATE`.
    State(String),
}

impl Part {
    /// What `--drop-state` calls it.
    pub fn name(&self) -> &str {
        let (Self::Input(name) | Self::Output(name) | Self::Operator(name) | Self::State(name)) = self;
        name
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(name) => write!(f, "input `{name}`"),
            Self::Output(name) => write!(f, "output `{name}`"),
            Self::Operator(id) => write!(f, "operator `{id}`"),
            Self::State(name) => write!(f, "`{name}`"),
        }
    }
}
