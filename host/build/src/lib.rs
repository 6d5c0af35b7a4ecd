//! Starts operator projects, and builds their source into components.
//!
//! No SDK is in a registry. This crate carries them all, and unpacks the one that a [`Project`] needs into the
//! project's `.weir-build` folder, beside the toolchain that it fetches.

mod error;
mod languages;
mod project;
mod scaffold;
mod sdk;
mod stamp;
mod tools;

pub use error::Error;
pub use languages::Language;
pub use project::Project;
