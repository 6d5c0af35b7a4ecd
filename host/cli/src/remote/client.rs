//! Requests to a server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use reqwest::{Certificate, Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use weir_server::model::Problem;

/// Which server to ask, and as whom. The token comes only from `WEIR_TOKEN`, as other users can see arguments.
#[derive(Args, Clone)]
#[command(next_help_heading = "Server (the token comes from WEIR_TOKEN)")]
pub struct Target {
    /// The server
    #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:7420", global = true)]
    url: String,
    /// The tenant that the admin's token acts for
    #[arg(long, env = "WEIR_TENANT", global = true)]
    tenant: Option<String>,
    /// The certificates to trust in place of the system's, as PEM
    #[arg(long, env = "WEIR_CA_CERT", value_name = "FILE", global = true)]
    ca_cert: Option<PathBuf>,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
    tenant: Option<String>,
}

impl Target {
    pub fn connect(self) -> anyhow::Result<Client> {
        let token = std::env::var("WEIR_TOKEN").context("set WEIR_TOKEN to a token of the server's")?.trim().to_owned();
        let base = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.with_context(|| format!("`{}` is not a server's URL, such as http://127.0.0.1:7420", self.url))?;
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .redirect(reqwest::redirect::Policy::none());
        let http = match (base.scheme(), self.ca_cert) {
            // A proxy would see the token.
            ("http", _) => http.no_proxy().tls_certs_only([]),
            (_, Some(path)) => {
                let bundle = std::fs::read(&path).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
                http.tls_certs_only(Certificate::from_pem_bundle(&bundle)?)
            }
            (_, None) => http,
        };
        Ok(Client { http: http.build()?, base, token, tenant: self.tenant })
    }
}

impl Client {
    /// The URL of a route under `/v1`.
    pub fn url(&self, route: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("the URL is one of HTTP").pop_if_empty().push("v1").extend(route);
        url
    }

    pub fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let request = self.http.request(method, self.url(route)).bearer_auth(&self.token);
        self.tenant.iter().fold(request, |request, tenant| request.header("Weir-Tenant", tenant))
    }

    /// Fails with the server's own words, unless the reply is a success.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let unreachable = |error: reqwest::Error| anyhow!("{}: {}", self.base, anyhow::Error::from(error).root_cause());
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        match response.json::<Problem>().await {
            Ok(problem) => bail!(problem.error),
            Err(_) => bail!("{} has answered {status}", self.base),
        }
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        Ok(self.send(request).await?.json().await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &[&str]) -> anyhow::Result<T> {
        self.fetch(self.request(Method::GET, route)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &[&str], body: &impl serde::Serialize) -> anyhow::Result<T> {
        self.fetch(self.request(Method::POST, route).json(body)).await
    }

    pub async fn delete(&self, route: &[&str]) -> anyhow::Result<()> {
        self.send(self.request(Method::DELETE, route)).await.map(drop)
    }
}
