//! Plans the job's checkpoints: whether it keeps any, where, and how often.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_checkpoint::Storage;

use crate::names::listed;
use crate::{Connection, Error, Hosting, Job, JobFile, Overrides, Result};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);
/// On a server, output is read as it is committed.
const USUAL_HOSTED_INTERVAL: Duration = Duration::from_secs(1);
/// Checkpoints cost the disk that all tenants share.
const SHORTEST_HOSTED_INTERVAL: Duration = Duration::from_millis(100);
const MOST_KEPT_WHEN_HOSTED: usize = 10;

pub(crate) struct Checkpoints {
    pub location: String,
    /// The bucket, where `location` is only the name of a connection.
    bucket: Option<Connection>,
    pub interval: Duration,
    pub min_pause: Duration,
    pub timeout: Duration,
    pub keep: usize,
}

pub(super) fn plan(
    file: &JobFile,
    flags: &Overrides,
    first_folder: Option<&Path>,
    writes_to_kafka: bool,
) -> Result<Option<Checkpoints>> {
    let table = &file.job.checkpoints;
    let interval = flags.checkpoint_interval.or(table.interval.map(|span| span.0.0));
    let keep = table.keep.map_or(3, NonZero::get);
    let ((location, bucket), interval, keep) = match &flags.hosting {
        // A server's rehearsal never restarts, and its state may be far larger than memory.
        Some(_) if flags.is_rehearsal => return Ok(None),
        Some(hosting) => {
            let interval = interval.unwrap_or(USUAL_HOSTED_INTERVAL).max(SHORTEST_HOSTED_INTERVAL);
            (hosted_location(file, hosting)?, interval, keep.min(MOST_KEPT_WHEN_HOSTED))
        }
        None => match own_location(file, flags, first_folder, writes_to_kafka)? {
            Some(location) => ((location, None), interval.unwrap_or(USUAL_INTERVAL), keep),
            None => return Ok(None),
        },
    };
    Ok(Some(Checkpoints {
        location,
        bucket,
        interval,
        min_pause: table.min_pause.map_or(interval / 5, |span| span.0.0),
        timeout: table.timeout.map_or(Duration::from_secs(600), |span| span.0.0),
        keep,
    }))
}

fn own_location(
    file: &JobFile,
    flags: &Overrides,
    first_folder: Option<&Path>,
    writes_to_kafka: bool,
) -> Result<Option<String>> {
    Ok(Some(match (&flags.checkpoint_dir, &file.job.checkpoints.dir, first_folder) {
        _ if flags.is_rehearsal => "memory".to_owned(),
        (Some(location), ..) => location.clone(),
        (_, Some(url), _) if url.contains("://") => url.clone(),
        (_, Some(folder), _) => text(file.resolve(folder.as_ref()))?,
        (.., Some(folder)) => text(folder.join(".weir"))?,
        // Each of these asks for something to be kept.
        _ if writes_to_kafka || flags.no_drain || flags.checkpoint_interval.is_some() => {
            text(file.resolve(".weir".as_ref()))?
        }
        _ => return Ok(None),
    }))
}

fn hosted_location(file: &JobFile, hosting: &Hosting) -> Result<(String, Option<Connection>)> {
    let table = &file.job.checkpoints;
    let Some(name) = &table.connection else {
        if table.dir.as_ref().is_some_and(|dir| dir.contains("://")) {
            let remedy = "name a bucket that the admin has granted, as `connection = \"NAME\"` under [checkpoints]";
            return Err(file.error(0..0, format!("a job on a server cannot give an address; {remedy}")));
        }
        return Ok((text(hosting.folder.join("checkpoints"))?, None));
    };
    let buckets = || hosting.connections.iter().filter(|(_, connection)| connection.url.starts_with("s3://"));
    let Some((_, granted)) = buckets().find(|(known, _)| *known == name.as_ref()) else {
        let names = listed(buckets().map(|(name, _)| name.as_str()));
        return Err(file.error(name.span(), format!("no such bucket has been granted; the tenant has {names}")));
    };
    let url = format!("{}/{}", granted.url.trim_end_matches('/'), hosting.id);
    Ok((format!("connection `{}`", name.as_ref()), Some(Connection { url, ..granted.clone() })))
}

fn text(path: PathBuf) -> Result<String> {
    path.into_os_string().into_string().map_err(|path| Error::Invalid(format!("{} is not UTF-8", path.display())))
}

impl Job {
    /// The storage of the job's checkpoints, if it keeps any.
    pub fn open_storage(&self) -> Result<Option<Storage>> {
        let open = |Checkpoints { location, bucket, .. }: &Checkpoints| match bucket {
            Some(bucket) => Storage::open_s3(&bucket.url, &bucket.options, location),
            None => Storage::open(location),
        };
        Ok(self.checkpoints.as_ref().map(open).transpose()?)
    }
}
