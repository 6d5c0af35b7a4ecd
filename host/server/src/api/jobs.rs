//! Components, jobs and savepoints.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;
use weir_operator::Digest;

use super::Routes;
use super::caller::Caller;
use super::request::{Path, Query, bytes, json};
use crate::durable::blocking;
use crate::job::HostedJob;
use crate::model::{Deployed, Deployment, JobStatus, NewSavepoint, Rescale, Rollback, SavepointInfo, Scope};
use crate::{Kind, Result};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(find_component, upload_component))
        .routes(routes!(list_jobs))
        .routes(routes!(job_status, deploy, delete_job))
        .routes(routes!(stop))
        .routes(routes!(start))
        .routes(routes!(rescale))
        .routes(routes!(roll_back))
        .routes(routes!(take_savepoint))
        .routes(routes!(list_savepoints))
        .routes(routes!(delete_savepoint))
}

/// Changes a job at its tenant's expense, and to the end even if the caller hangs up.
async fn change<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    caller: &Caller,
    name: &str,
    change: impl FnOnce(Arc<HostedJob>) -> F,
) -> Result<T> {
    let job = caller.job(Scope::Full, name)?;
    Arc::clone(&job.tenant).run(change(job)).await
}

fn digest(text: &str) -> Result<Digest> {
    text.parse().map_err(|problem| Kind::Invalid.because(problem))
}

/// Says whether the tenant has a component, which then need not be uploaded.
#[utoipa::path(get, path = "/v1/components/{digest}", tag = "jobs", responses((status = NO_CONTENT)))]
async fn find_component(caller: Caller, Path(text): Path<String>) -> Result<StatusCode> {
    let is_there = caller.tenant(Scope::Full)?.has_component(digest(&text)?);
    is_there.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Kind::NotFound.because("it has not been uploaded"))
}

/// Uploads a built component under its SHA-256 digest. One that no job uses is kept for an hour.
#[utoipa::path(
    put, path = "/v1/components/{digest}", tag = "jobs", request_body(content_type = "application/wasm"),
    responses((status = NO_CONTENT))
)]
async fn upload_component(caller: Caller, Path(text): Path<String>, body: Body) -> Result<StatusCode> {
    let (tenant, digest) = (caller.tenant(Scope::Full)?, digest(&text)?);
    let (_turn, quotas) = (tenant.uploading.lock().await, tenant.quotas());
    let component = bytes(body, quotas.component_bytes, &quotas.named("component-size")).await?;
    let owner = Arc::clone(&tenant);
    tenant.run(blocking(move || owner.store_component(digest, &component))).await.map(|()| StatusCode::NO_CONTENT)
}

/// The tenant's jobs.
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", responses((status = OK, body = [JobStatus])))]
async fn list_jobs(caller: Caller) -> Result<Json<Vec<JobStatus>>> {
    Ok(Json(caller.tenant(Scope::Read)?.jobs().iter().map(|job| job.status()).collect()))
}

/// How a job is doing.
#[utoipa::path(get, path = "/v1/jobs/{job}", tag = "jobs", responses((status = OK, body = JobStatus)))]
async fn job_status(caller: Caller, Path(job): Path<String>) -> Result<Json<JobStatus>> {
    Ok(Json(caller.job(Scope::Read, &job)?.status()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Deploying {
    /// Check the version and rehearse it beside the running one, but change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Creates a job, or upgrades it in place. If the new version does not fit the state, the old one runs on.
#[utoipa::path(
    put, path = "/v1/jobs/{job}", tag = "jobs", params(Deploying), request_body = Deployment,
    responses((status = OK, body = Deployed))
)]
async fn deploy(
    caller: Caller,
    Path(job): Path<String>,
    Query(how): Query<Deploying>,
    body: Body,
) -> Result<Json<Deployed>> {
    let tenant = caller.tenant(Scope::Full)?;
    let deployment = json(body).await?;
    Arc::clone(&tenant).run(async move { tenant.deploy(&job, deployment, how.dry_run).await }).await.map(Json)
}

/// Deletes a job with its state, input and output. Its savepoints stay.
#[utoipa::path(delete, path = "/v1/jobs/{job}", tag = "jobs", responses((status = NO_CONTENT)))]
async fn delete_job(caller: Caller, Path(job): Path<String>) -> Result<StatusCode> {
    change(&caller, &job, async |job| job.delete().await).await.map(|()| StatusCode::NO_CONTENT)
}

/// Stops a job with a checkpoint. Its timers and windows stay open.
#[utoipa::path(post, path = "/v1/jobs/{job}/stop", tag = "jobs", responses((status = OK, body = JobStatus)))]
async fn stop(caller: Caller, Path(job): Path<String>) -> Result<Json<JobStatus>> {
    change(&caller, &job, async |job| job.set_stopped(true).await.map(|()| Json(job.status()))).await
}

/// Starts a job that is stopped, or tries one that is failing again at once.
#[utoipa::path(post, path = "/v1/jobs/{job}/start", tag = "jobs", responses((status = OK, body = JobStatus)))]
async fn start(caller: Caller, Path(job): Path<String>) -> Result<Json<JobStatus>> {
    change(&caller, &job, async |job| job.set_stopped(false).await.map(|()| Json(job.status()))).await
}

/// Deploys the current version again with another parallelism.
#[utoipa::path(post, path = "/v1/jobs/{job}/rescale", tag = "jobs", request_body = Rescale, responses((status = OK, body = Deployed)))]
async fn rescale(caller: Caller, Path(job): Path<String>, body: Body) -> Result<Json<Deployed>> {
    caller.job(Scope::Full, &job)?;
    let Rescale { parallelism } = json(body).await?;
    change(&caller, &job, async move |job| job.rescale(parallelism).await).await.map(Json)
}

/// Deploys an earlier version again, over the state as it is now.
#[utoipa::path(post, path = "/v1/jobs/{job}/rollback", tag = "jobs", request_body = Rollback, responses((status = OK, body = Deployed)))]
async fn roll_back(caller: Caller, Path(job): Path<String>, body: Body) -> Result<Json<Deployed>> {
    caller.job(Scope::Full, &job)?;
    let rollback = json(body).await?;
    change(&caller, &job, async move |job| job.roll_back(rollback).await).await.map(Json)
}

/// Takes a savepoint, while the job runs on.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/savepoints", tag = "jobs", request_body = NewSavepoint,
    responses((status = CREATED, body = SavepointInfo))
)]
async fn take_savepoint(
    caller: Caller,
    Path(job): Path<String>,
    body: Body,
) -> Result<(StatusCode, Json<SavepointInfo>)> {
    caller.job(Scope::Full, &job)?;
    let NewSavepoint { name } = json(body).await?;
    Ok((StatusCode::CREATED, Json(change(&caller, &job, async move |job| job.savepoint(&name).await).await?)))
}

/// The tenant's savepoints.
#[utoipa::path(get, path = "/v1/savepoints", tag = "jobs", responses((status = OK, body = [SavepointInfo])))]
async fn list_savepoints(caller: Caller) -> Result<Json<Vec<SavepointInfo>>> {
    let tenant = caller.tenant(Scope::Read)?;
    Arc::clone(&tenant).run(async move { tenant.savepoints().await }).await.map(Json)
}

/// Deletes a savepoint.
#[utoipa::path(delete, path = "/v1/savepoints/{name}", tag = "jobs", responses((status = NO_CONTENT)))]
async fn delete_savepoint(caller: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    let tenant = caller.tenant(Scope::Full)?;
    Arc::clone(&tenant).run(async move { tenant.delete_savepoint(&name).await }).await.map(|()| StatusCode::NO_CONTENT)
}
