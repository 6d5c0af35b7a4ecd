//! `weir run --ui`.

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use tempfile::NamedTempFile;
use weir_job::{Control, Environment, Job};
use weir_server::{Console, Listener, Transport};

use crate::logging;
use crate::remote::usual_name;
use crate::report::{self, say};

/// Starts the console, which lasts until the process ends. It gives the file that has the token, if there is one.
pub async fn start(
    address: SocketAddr,
    (file, job): (&Path, &Arc<Job>),
    control: Control,
    environment: &mut Environment,
) -> anyhow::Result<Option<NamedTempFile>> {
    ensure!(address.ip().is_loopback(), "--ui has no TLS, so it needs a loopback address; reach it through a tunnel");
    let listener = Listener::bind(&address.to_string(), Transport::Plain).await?;
    let name = usual_name(file).ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "job".to_owned());
    let (console, token) = Console::new(name, Arc::clone(job), job.open_storage()?, control, environment);

    // Anywhere but on a terminal, a link with the token would end up in a log.
    let token_file = if io::stderr().is_terminal() && !logging::is_json() {
        say(format_args!("the console is at {}/#token={token}", listener.url()));
        None
    } else {
        let mut file = NamedTempFile::with_prefix("weir-token-")?;
        writeln!(file, "{token}")?;
        say(format_args!("the console is at {}, with the token in {}", listener.url(), file.path().display()));
        Some(file)
    };

    report::copy_to(Arc::clone(&console));
    let (hearer, tell) = (Arc::clone(&console), Arc::clone(&environment.on_notice));
    environment.on_notice = Arc::new(move |notice| {
        hearer.hear(&notice);
        tell(notice);
    });
    tokio::spawn(console.serve(listener));
    Ok(token_file)
}
