//! The console and its part of the API, for the one job of `weir run --ui`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use tokio::sync::Notify;
use weir_checkpoint::Storage;
use weir_inspect::Scratch;
use weir_job::{Control, Environment, Job, Notice, Progress};
use weir_operator::Level;

use super::caller::secret_of;
use super::inspection::{self, Subject};
use super::metrics::{Labels, Metrics};
use super::request::{Path, Query, json};
use crate::access::{Token, hash};
use crate::error::check_name;
use crate::job::Log;
use crate::model::{JobStatus, LogLine, NewSavepoint, Phase, SavepointInfo, Scope, Session};
use crate::watched::Watched;
use crate::{Error, Kind, Listener, Result, lock};

const KEPT_DEAD_LETTERS: usize = 200;
const LONGEST_DEAD_LETTER: usize = 16 << 10;

/// The console of a job that runs in the foreground.
pub struct Console {
    name: String,
    job: Arc<Watched>,
    control: Control,
    progress: Arc<Progress>,
    stop: Arc<Notify>,
    token: Token,
    log: Log,
    /// How many there have been, and the latest as JSON lines.
    dead_letters: Mutex<(usize, VecDeque<Vec<u8>>)>,
}

impl Console {
    /// Where the savepoints that it takes go, within the working folder.
    const SAVEPOINTS: &str = "savepoints";

    /// A console for a job that is to run with this control and environment, and the token that it needs.
    pub fn new(
        name: String,
        plan: Arc<Job>,
        storage: Option<Storage>,
        control: Control,
        environment: &Environment,
    ) -> (Arc<Self>, String) {
        let (progress, stop) = (Arc::clone(&environment.progress), Arc::clone(&environment.stop));
        let run = Some((control.clone(), Arc::clone(&progress)));
        let job = Arc::new(Watched { plan, run, storage, scratch: Scratch::default(), tenant: None });
        let ((token, secret), log, dead_letters) = (Token::issue(Scope::Full), Log::default(), Mutex::default());
        (Arc::new(Self { name, job, control, progress, stop, token, log, dead_letters }), secret)
    }

    /// Adds a line to the log that it shows.
    pub fn log(&self, level: Level, operator: Option<&str>, message: String) {
        self.log.write(level, operator, message);
    }

    /// Keeps the record, if the notice is of one that has been set aside.
    pub fn hear(&self, notice: &Notice<'_>) {
        let Notice::SetAside(bad) = notice else { return };
        let mut shown = weir_job::BadRecord::clone(bad);
        shown.record.truncate(LONGEST_DEAD_LETTER);
        let (count, latest) = &mut *lock(&self.dead_letters);
        *count += 1;
        latest.push_back(weir_job::dead_letter(&shown));
        latest.drain(..latest.len().saturating_sub(KEPT_DEAD_LETTERS));
    }

    /// It never ends.
    pub async fn serve(self: Arc<Self>, listener: Listener) {
        let session = || Json(Session { tenant: None, tenants: None, can_change: true, is_server: false });
        let router = Router::from(inspection::routes())
            .route("/v1/session", get(async move |_: Owner| session()))
            .route("/v1/jobs", get(async |Owner(console): Owner| Json([console.status()])))
            .route("/v1/jobs/{job}", get(async |Owner(console): Owner| Json(console.status())))
            .route("/v1/jobs/{job}/logs", get(log_lines))
            .route("/v1/jobs/{job}/dead-letters", get(dead_letters))
            .route("/v1/jobs/{job}/savepoints", post(savepoint))
            .route("/v1/jobs/{job}/stop", post(stop))
            .route("/metrics", get(metrics));
        listener.serve(super::finished(router).with_state(self)).await;
    }

    fn status(&self) -> JobStatus {
        let summary = self.progress.summary();
        JobStatus {
            name: self.name.clone(),
            phase: Phase::Running,
            error: None,
            troubles: self.progress.troubles(),
            failures: 0,
            versions: Vec::new(),
            parallelism: Some(self.job.plan.parallelism()),
            records_read: summary.records_read,
            rows_written: summary.rows_written,
            dead_letters: summary.dead_letters,
            watermark: summary.watermark.map(|time| time.to_string()),
            checkpoint: self.progress.last_checkpoint().map(|last| last.id),
            inputs: BTreeMap::new(),
            outputs: self.job.plan.output_names().map(str::to_owned).collect(),
        }
    }
}

/// A request that has the token, and names no other job.
struct Owner(Arc<Console>);

impl FromRequestParts<Arc<Console>> for Owner {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        if hash(secret_of(parts)?) != console.token.hash {
            return Err(Kind::Unauthenticated.because("the token is not that of this run"));
        }
        match Path::<String>::from_request_parts(parts, console).await {
            Ok(Path(name)) if name != console.name => Err(Kind::NotFound.because(format!("there is no job `{name}`"))),
            _ => Ok(Self(Arc::clone(console))),
        }
    }
}

impl FromRequestParts<Arc<Console>> for Subject {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        Owner::from_request_parts(parts, console).await.map(|_| Self { job: Arc::clone(&console.job), _caller: None })
    }
}

async fn log_lines(Owner(console): Owner) -> Json<Vec<LogLine>> {
    Json(console.log.after(0))
}

#[derive(Deserialize)]
struct Reading {
    #[serde(default)]
    cursor: usize,
}

async fn dead_letters(Owner(console): Owner, Query(Reading { cursor }): Query<Reading>) -> impl IntoResponse {
    let (count, latest) = &*lock(&console.dead_letters);
    let unread = latest.iter().skip(latest.len().saturating_sub(count.saturating_sub(cursor)));
    let headers = [("content-type", "application/x-ndjson".to_owned()), ("weir-cursor", count.to_string())];
    (headers, unread.flatten().copied().collect::<Vec<_>>())
}

async fn savepoint(Owner(console): Owner, body: Body) -> Result<(StatusCode, Json<SavepointInfo>)> {
    let NewSavepoint { name } = json(body).await?;
    check_name("savepoint", &name)?;
    let name = format!("{}/{name}", Console::SAVEPOINTS);
    let (target, control) = (name.clone(), console.control.clone());
    let save = move |job: Arc<Watched>| async move {
        let (storage, pinned) = (job.storage()?, control.checkpoint().await?);
        Ok(job.plan.save(&storage, pinned.manifest.clone(), &target).await?)
    };
    let saved = console.job.work(save).await?;
    Ok((StatusCode::CREATED, Json(SavepointInfo::of(name, &saved))))
}

async fn stop(Owner(console): Owner) -> Json<JobStatus> {
    console.stop.notify_one();
    Json(JobStatus { phase: Phase::Stopped, ..console.status() })
}

async fn metrics(Owner(console): Owner) -> Metrics {
    let mut metrics = Metrics::default();
    metrics.add_job(&Labels::default(), &console.status(), Some(&console.progress));
    metrics
}
