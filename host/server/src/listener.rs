//! Connections: who may make them, how many, and how long they may be silent.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1::Builder;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::{Kind, Result};

const MOST_CONNECTIONS: usize = 8192;
/// For a handshake, for a request's header, and for the next request on a connection.
const PATIENCE: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);

/// What keeps tokens from being overheard.
pub enum Transport {
    /// Nothing, so only a loopback address will do.
    Plain,
    /// A proxy in front of the server.
    BehindProxy,
    /// The server's own TLS.
    Tls {
        /// A PEM file of its certificate, and then any that lead to the root.
        certificate: PathBuf,
        /// A PEM file of its private key.
        key: PathBuf,
    },
}

/// An address that the server listens on.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    /// Listens on `HOST:PORT`.
    pub async fn bind(address: &str, transport: Transport) -> Result<Self> {
        let unusable = |cause| Kind::Invalid.because(format!("cannot listen on {address}: {cause}"));
        let addresses: Vec<_> = tokio::net::lookup_host(address).await.map_err(unusable)?.collect();
        let tls = match transport {
            Transport::Plain if !addresses.iter().all(|address| address.ip().is_loopback()) => {
                return Err(Kind::Invalid.because(format!(
                    "{address} is not a loopback address, so it needs TLS: give --tls-cert and --tls-key, or \
                     --behind-proxy if a proxy provides it"
                )));
            }
            Transport::Plain | Transport::BehindProxy => None,
            Transport::Tls { certificate, key } => Some(acceptor(&certificate, &key)?),
        };
        let socket = TcpListener::bind(&addresses[..]).await.map_err(unusable)?;
        Ok(Self { address: socket.local_addr().map_err(unusable)?, socket, tls })
    }

    /// Where it can be reached.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// It never ends, and dropping it closes every connection.
    pub(crate) async fn serve(self, router: Router) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(greet(stream, self.tls.clone(), router.clone()))),
                    Err(cause) => {
                        tracing::warn!(%cause, "a connection could not be accepted");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    stream.set_nodelay(true).ok();
    let Some(tls) = tls else { return answer(stream, router).await };
    if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
        answer(stream, router).await;
    }
}

async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    // A connection that breaks is the client's affair.
    builder.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router)).await.ok();
    // To close on a client that is still sending a refused body would reset the connection, and lose it the reply.
    tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await.ok();
}

fn acceptor(certificate: &std::path::Path, key: &std::path::Path) -> Result<TlsAcceptor> {
    let unusable = |path: &std::path::Path, cause: &dyn std::fmt::Display| {
        Kind::Invalid.because(format!("{}: {cause}", path.display()))
    };
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|cause| unusable(certificate, &cause))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, &cause))?;
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private));
    Ok(Arc::new(config.map_err(|cause| unusable(certificate, &cause))?).into())
}
