//! `weir schema` and `weir completions`: weir as editors and shells need to know it.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use weir_job::JobFile;

use crate::arguments::Arguments;

pub fn schema() -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{:#}", JobFile::schema())?)
}

pub fn completions(shell: Shell) -> anyhow::Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "weir", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
