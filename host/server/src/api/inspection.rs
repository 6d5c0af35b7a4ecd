//! Looking into a job: its activity, its checkpoints, its state and the doctor. `weir run --ui` has these routes too.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_inspect::{Diagnosis, Diff, KeyState, Listing, Sizes};
use weir_state::Effort;

use super::caller::Caller;
use super::request::{Path, Query};
use crate::model::Scope;
use crate::watched::{Activity, Watched};
use crate::{Error, Kind, Result, Server};

const MOST_EXAMPLES: usize = 1000;
/// How long an export waits for its reader to take more.
const SLOWEST_READER: Duration = Duration::from_secs(60);

/// The job that a request names, and what counts the request against its tenant.
pub(super) struct Subject {
    pub job: Arc<Watched>,
    pub _caller: Option<Caller>,
}

impl FromRequestParts<Arc<Server>> for Subject {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, server).await?;
        let Path(name) = Path::<String>::from_request_parts(parts, server).await?;
        Ok(Self { job: caller.job(Scope::Read, &name)?.watched().await?.into(), _caller: Some(caller) })
    }
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> OpenApiRouter<S>
where
    Subject: FromRequestParts<S>,
{
    OpenApiRouter::new()
        .routes(routes!(activity))
        .routes(routes!(checkpoints))
        .routes(routes!(doctor))
        .routes(routes!(sizes))
        .routes(routes!(key))
        .routes(routes!(diff))
        .routes(routes!(export))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it describes what `Subject` reads")]
struct Named {
    job: String,
}

/// The job's graph, its counters while it runs, and its accounts with their history.
#[utoipa::path(get, path = "/v1/jobs/{job}/activity", tag = "inspection", params(Named), responses((status = OK, body = Object)))]
async fn activity(subject: Subject) -> Result<Json<Activity>> {
    subject.job.work(async |job| job.activity().await).await.map(Json)
}

/// The kept checkpoints, and what holds their storage.
#[utoipa::path(get, path = "/v1/jobs/{job}/checkpoints", tag = "inspection", params(Named), responses((status = OK, body = Object)))]
async fn checkpoints(subject: Subject) -> Result<Json<Listing>> {
    let mut listing = subject.job.work(async |job| job.catalog().await?.list().await).await?;
    listing.damage.iter_mut().for_each(|damage| *damage = subject.job.without_location(damage));
    Ok(Json(listing))
}

/// The doctor's findings, as `weir doctor --json` prints them.
#[utoipa::path(get, path = "/v1/jobs/{job}/doctor", tag = "inspection", params(Named), responses((status = OK, body = Object)))]
async fn doctor(subject: Subject) -> Result<Json<Diagnosis>> {
    subject.job.work(async |job| Diagnosis::of(&job.catalog().await?).await).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Counting {
    /// A kept checkpoint. Without one, a running job takes a new one.
    checkpoint: Option<u64>,
    /// Read all the state, so that no figure is an estimate.
    #[serde(default)]
    exact: bool,
}

/// The size of each state, and the largest and hottest keys.
#[utoipa::path(get, path = "/v1/jobs/{job}/sizes", tag = "inspection", params(Named, Counting), responses((status = OK, body = Object)))]
async fn sizes(subject: Subject, Query(how): Query<Counting>) -> Result<Json<Sizes>> {
    let count = move |job: Arc<Watched>| async move {
        let _turn = job.turn().await?;
        let (checkpoint, _pin) = job.checkpoint(how.checkpoint).await?;
        checkpoint.sizes(if how.exact { Effort::Exact } else { Effort::Sample }, &job.scratch).await
    };
    subject.job.work(count).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Looking {
    /// Without a key, the reply has the state that belongs to tasks.
    key: Option<String>,
    /// A kept checkpoint. Without one, it is the state at this moment.
    checkpoint: Option<u64>,
}

/// All that a key holds: its states, in each of its windows, and its timers.
#[utoipa::path(get, path = "/v1/jobs/{job}/key", tag = "inspection", params(Named, Looking), responses((status = OK, body = Object)))]
async fn key(subject: Subject, Query(how): Query<Looking>) -> Result<Json<KeyState>> {
    subject.job.work(move |job| async move { job.key(how.key, how.checkpoint).await }).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Comparing {
    /// A kept checkpoint. Without one, it is the one before `to`.
    from: Option<u64>,
    /// A kept checkpoint. Without one, a running job takes a new one.
    to: Option<u64>,
    /// How many keys of each state to show, up to 1000.
    #[serde(default)]
    examples: usize,
}

/// Which keys differ between two checkpoints.
#[utoipa::path(get, path = "/v1/jobs/{job}/diff", tag = "inspection", params(Named, Comparing), responses((status = OK, body = Object)))]
async fn diff(subject: Subject, Query(how): Query<Comparing>) -> Result<Json<Diff>> {
    let compare = move |job: Arc<Watched>| async move {
        let _turn = job.turn().await?;
        let (to, _pin) = job.checkpoint(how.to).await?;
        let catalog = job.catalog().await?;
        let from = if how.from.is_some() { catalog.checkpoint(how.from)? } else { catalog.before(&to)? };
        from.diff(&to, how.examples.min(MOST_EXAMPLES), &job.scratch).await
    };
    subject.job.work(compare).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Exporting {
    /// A kept checkpoint. Without one, a running job takes a new one.
    checkpoint: Option<u64>,
}

/// All state and timers, as `weir state export` writes them. A failure breaks the connection off.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/export", tag = "inspection", params(Named, Exporting),
    responses((status = OK, body = String, content_type = "application/x-ndjson"))
)]
async fn export(subject: Subject, Query(how): Query<Exporting>) -> Result<Response> {
    let (sender, pieces) = mpsc::channel(4);
    let start = move |job: Arc<Watched>| async move {
        let turn = job.turn().await?;
        let (checkpoint, _pin) = job.checkpoint(how.checkpoint).await?;
        let (export, out) = (checkpoint.export(&job.scratch).await?, Pieces(sender, Handle::current()));
        // The tenant's threads last only while something holds them.
        let threads = job.tenant.as_ref().map(|tenant| tenant.pool());
        Ok((tokio::task::spawn_blocking(move || (export.write(out), turn).0), threads))
    };
    let writing = subject.job.work(start).await?;
    let body = stream::try_unfold((pieces, writing, subject), async |(mut pieces, writing, subject)| {
        match pieces.recv().await {
            Some(piece) => Ok(Some((piece, (pieces, writing, subject)))),
            None => writing.0.await?.map(|()| None).map_err(|_| Kind::Internal.because("the export has failed")),
        }
    });
    Ok(([("content-type", "application/x-ndjson")], Body::from_stream(body)).into_response())
}

/// Hands what a blocking writer writes to a reply's body.
struct Pieces(mpsc::Sender<Vec<u8>>, Handle);

impl Write for Pieces {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let sent = self.1.block_on(self.0.send_timeout(piece.to_vec(), SLOWEST_READER));
        sent.map(|()| piece.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
