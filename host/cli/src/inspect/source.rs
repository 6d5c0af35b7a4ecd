//! Where the state that a command looks into is.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::str::FromStr;

use weir_checkpoint::Storage;
use weir_inspect::{Catalog, Checkpoint, Diagnosis, Diff, KeyState, Listing, Scratch, Sizes};
use weir_state::Effort;

use crate::report::say;

/// A storage, and perhaps one of its checkpoints.
#[derive(Clone)]
pub struct Source {
    location: String,
    checkpoint: Option<u64>,
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let numbered = text.rsplit_once('@').filter(|_| !Path::new(text).exists());
        let numbered = numbered.and_then(|(location, number)| Some((location, Some(number.parse().ok()?))));
        let (location, checkpoint) = numbered.unwrap_or((text, None));
        Ok(Self { location: location.to_owned(), checkpoint })
    }
}

/// An output folder stands for the checkpoints that it holds by default.
pub fn open_storage(location: &str) -> weir_checkpoint::Result<Storage> {
    let within = format!("{}/.weir", location.trim_end_matches('/'));
    Storage::open_existing(if Path::new(&within).is_dir() { &within } else { location })
}

impl Source {
    pub async fn list(&self) -> anyhow::Result<Listing> {
        Ok(self.catalog().await?.list().await?)
    }

    pub async fn diagnose(&self) -> anyhow::Result<Diagnosis> {
        Ok(Diagnosis::of(&self.catalog().await?).await?)
    }

    pub async fn sizes(&self, exact: bool) -> anyhow::Result<Sizes> {
        let effort = if exact { Effort::Exact } else { Effort::Sample };
        Ok(self.open().await?.sizes(effort, &Scratch::default()).await?)
    }

    pub async fn key(&self, key: Option<String>) -> anyhow::Result<KeyState> {
        Ok(self.open().await?.key(key, &Scratch::default()).await?)
    }

    pub async fn diff(&self, later: Option<&Self>, examples: usize) -> anyhow::Result<Diff> {
        let catalog = self.catalog().await?;
        let own = catalog.checkpoint(self.checkpoint)?;
        let (from, to) = match later {
            Some(later) => (own, later.open().await?),
            None => (catalog.before(&own)?, own),
        };
        Ok(from.diff(&to, examples, &Scratch::default()).await?)
    }

    pub async fn export(&self) -> anyhow::Result<()> {
        let checkpoint = self.open().await?;
        for output in checkpoint.manifest().attachments.keys() {
            say(format_args!("warning: Kafka may lack rows of output `{output}` that an import will not write again"));
        }
        let export = checkpoint.export(&Scratch::default()).await?;
        Ok(tokio::task::spawn_blocking(|| export.write(io::stdout().lock())).await??)
    }

    async fn catalog(&self) -> anyhow::Result<Catalog> {
        let catalog = Catalog::read(open_storage(&self.location)?).await?;
        catalog.damage().iter().for_each(|damage| say(format_args!("warning: {damage}")));
        Ok(catalog)
    }

    async fn open(&self) -> anyhow::Result<Checkpoint> {
        Ok(self.catalog().await?.checkpoint(self.checkpoint)?)
    }
}
