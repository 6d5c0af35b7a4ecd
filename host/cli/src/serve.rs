//! `weir serve`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use weir_job::parse_size;
use weir_server::{Listener, Server, Settings, Transport};

use crate::logging::LogFormat;

#[derive(Args)]
pub struct ServeArguments {
    /// The folder for all that the server knows. The first start writes the admin's token to admin-token there
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The address to listen on. Any but a loopback address needs TLS, or --behind-proxy
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    /// The server's certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Say that a proxy in front of the server provides TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    /// The memory that all jobs on RocksDB share
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    state_memory: usize,
    /// Replace the admin's token
    #[arg(long)]
    new_admin_token: bool,
    #[command(flatten)]
    log_format: LogFormat,
}

/// The server's own way of compiling a component.
#[derive(Args)]
pub struct CompileArguments {
    component: PathBuf,
    cache: PathBuf,
    memory_bytes: u64,
    seconds: u64,
}

pub async fn serve(arguments: ServeArguments) -> anyhow::Result<()> {
    arguments.log_format.start();
    let transport = match arguments.tls_cert.zip(arguments.tls_key) {
        Some((certificate, key)) => Transport::Tls { certificate, key },
        None if arguments.behind_proxy => Transport::BehindProxy,
        None => Transport::Plain,
    };
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let listener = Listener::bind(&arguments.listen, transport).await?;
    // On Linux this is the very program that is running, even once its file has been replaced.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let server = Server::open(Settings {
        data_folder: arguments.data_dir.clone(),
        rocksdb_memory_bytes: arguments.state_memory,
        compiler: vec![program.into(), "compile".into()],
        renews_admin_token: arguments.new_admin_token,
    })?;
    let token_file = arguments.data_dir.join(Server::ADMIN_TOKEN_FILE);
    tracing::info!(url = listener.url(), admin_token = %token_file.display(), "listening");
    let shutdown = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping each job with a checkpoint");
    };
    server.serve(listener, shutdown).await;
    Ok(())
}

pub fn compile(
    CompileArguments { component, cache, memory_bytes, seconds }: CompileArguments,
) -> anyhow::Result<ExitCode> {
    let Err(problem) = weir_server::compile_within_limits(&component, &cache, memory_bytes, seconds) else {
        return Ok(ExitCode::SUCCESS);
    };
    writeln!(std::io::stdout(), "{problem}")?;
    Ok(ExitCode::FAILURE)
}
