//! Where the state that a command looks into is: in a storage, or on a server.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{bail, ensure};
use reqwest::{Method, RequestBuilder};
use weir_checkpoint::Storage;
use weir_inspect::{Catalog, Checkpoint, Diagnosis, Diff, KeyState, Listing, Scratch, Sizes};
use weir_state::Effort;

use crate::remote::{Client, Target, is_job_name};
use crate::report::say;

/// A storage or a job, and perhaps one of its checkpoints.
pub struct Source {
    location: String,
    checkpoint: Option<u64>,
    /// The server, if the location is the name of one of its jobs.
    server: Option<Client>,
}

/// An output folder stands for the checkpoints that it holds by default.
pub fn open_storage(location: &str) -> weir_checkpoint::Result<Storage> {
    let within = format!("{}/.weir", location.trim_end_matches('/'));
    Storage::open_existing(if Path::new(&within).is_dir() { &within } else { location })
}

impl Source {
    pub fn new(text: &str, server: &Target) -> anyhow::Result<Self> {
        let numbered = text.rsplit_once('@').filter(|_| !Path::new(text).exists());
        let numbered = numbered.and_then(|(location, number)| Some((location, Some(number.parse().ok()?))));
        let (location, checkpoint) = numbered.unwrap_or((text, None));
        let server = is_job_name(location).then(|| server.clone().connect()).transpose()?;
        Ok(Self { location: location.to_owned(), checkpoint, server })
    }

    pub async fn list(&self) -> anyhow::Result<Listing> {
        ensure!(self.checkpoint.is_none(), "this is about all of a job's checkpoints, so it takes no @N");
        match &self.server {
            Some(server) => {
                let listing: Listing = server.get(&["jobs", &self.location, "checkpoints"]).await?;
                warn_of(&listing.damage);
                Ok(listing)
            }
            None => Ok(self.catalog().await?.list().await?),
        }
    }

    pub async fn diagnose(&self) -> anyhow::Result<Diagnosis> {
        ensure!(self.checkpoint.is_none(), "the doctor goes by the last checkpoint, so it takes no @N");
        match &self.server {
            Some(server) => server.get(&["jobs", &self.location, "doctor"]).await,
            None => Ok(Diagnosis::of(&self.catalog().await?).await?),
        }
    }

    pub async fn sizes(&self, exact: bool) -> anyhow::Result<Sizes> {
        let effort = if exact { Effort::Exact } else { Effort::Sample };
        match &self.server {
            Some(server) => server.fetch(self.request(server, "sizes").query(&[("exact", exact)])).await,
            None => Ok(self.open().await?.sizes(effort, &Scratch::default()).await?),
        }
    }

    pub async fn key(&self, key: Option<String>) -> anyhow::Result<KeyState> {
        match &self.server {
            Some(server) => server.fetch(self.request(server, "key").query(&[("key", key)])).await,
            None => Ok(self.open().await?.key(key, &Scratch::default()).await?),
        }
    }

    pub async fn diff(&self, later: Option<&Self>, examples: usize) -> anyhow::Result<Diff> {
        let (from, to) = match (&self.server, later) {
            (None, Some(later @ Self { server: None, .. })) => (self.open().await?, later.open().await?),
            (None, None) => {
                let catalog = self.catalog().await?;
                let own = catalog.checkpoint(self.checkpoint)?;
                (catalog.before(&own)?, own)
            }
            (Some(_), Some(_)) if self.checkpoint.is_none() => bail!("name the earlier checkpoint first, as JOB@N"),
            (Some(server), _) if later.is_none_or(|later| later.location == self.location) => {
                let (from, to) = later.map_or((None, self.checkpoint), |later| (self.checkpoint, later.checkpoint));
                let request = server.request(Method::GET, &["jobs", &self.location, "diff"]);
                return server
                    .fetch(request.query(&[("from", from), ("to", to), ("examples", Some(examples as u64))]))
                    .await;
            }
            _ => bail!("a job on a server can be compared only with itself; export it, and import that as a savepoint"),
        };
        Ok(from.diff(&to, examples, &Scratch::default()).await?)
    }

    pub async fn export(&self) -> anyhow::Result<()> {
        if let Some(server) = &self.server {
            let mut reply = server.send(self.request(server, "export")).await?;
            while let Some(piece) = reply.chunk().await? {
                io::stdout().write_all(&piece)?;
            }
            return Ok(());
        }
        let checkpoint = self.open().await?;
        for output in checkpoint.manifest().attachments.keys() {
            say(format_args!("warning: Kafka may lack rows of output `{output}` that an import will not write again"));
        }
        let export = checkpoint.export(&Scratch::default()).await?;
        match tokio::task::spawn_blocking(|| export.write(io::stdout().lock())).await? {
            // As it is, so that a pipe which has closed is known for one.
            Err(weir_inspect::Error::Io(cause)) => Err(cause.into()),
            written => Ok(written?),
        }
    }

    fn request(&self, server: &Client, route: &str) -> RequestBuilder {
        server.request(Method::GET, &["jobs", &self.location, route]).query(&[("checkpoint", self.checkpoint)])
    }

    async fn catalog(&self) -> anyhow::Result<Catalog> {
        let catalog = Catalog::read(open_storage(&self.location)?).await?;
        warn_of(catalog.damage());
        Ok(catalog)
    }

    async fn open(&self) -> anyhow::Result<Checkpoint> {
        Ok(self.catalog().await?.checkpoint(self.checkpoint)?)
    }
}

fn warn_of(damage: &[impl std::fmt::Display]) {
    damage.iter().for_each(|damage| say(format_args!("warning: {damage}")));
}
