//! What differs between languages.

mod bindgen;
mod c;
mod go;
mod python;
mod rust;
mod typescript;

use std::fmt;

use crate::Project;
use crate::error::Result;

/// A language that has an SDK.
pub struct Language {
    /// Its name on the command line, and its SDK's folder.
    pub name: &'static str,
    /// Files, any of which makes a folder a project in this language.
    pub(crate) markers: &'static [&'static str],
    /// How the names of the files that a component is built from end. A change to one makes the component stale.
    pub(crate) sources: &'static [&'static str],
    /// A new project's files, besides those that every language has: each one's path and text.
    pub(crate) template: &'static [(&'static str, &'static str)],
    /// A new project's lines for `.gitignore`, besides those that every language has.
    pub(crate) ignored: &'static [&'static str],
    /// Readies the unpacked SDK for editors and for `compile`. It is quick, and fetches nothing.
    pub(crate) prepare: fn(&Project) -> Result<()>,
    /// Makes the component.
    pub(crate) compile: fn(&Project) -> Result<Vec<u8>>,
}

impl Language {
    /// Every language.
    pub const ALL: &[&Self] = &[&rust::RUST, &python::PYTHON, &typescript::TYPESCRIPT, &go::GO, &c::C];

    /// The language of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().copied().find(|language| language.name == name)
    }

    /// Every file that marks a project, for messages.
    pub(crate) fn markers() -> String {
        let markers: Vec<_> = Self::ALL.iter().flat_map(|language| language.markers).copied().collect();
        let (last, others) = markers.split_last().expect("there are languages");
        format!("{} or {last}", others.join(", "))
    }
}

impl fmt::Debug for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
