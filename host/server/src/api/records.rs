//! Records in, and rows, state and log lines out.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;
use utoipa::IntoParams;
use utoipa_axum::routes;
use weir_connectors::FormatName;
use weir_operator::Digest;

use super::Routes;
use super::caller::Caller;
use super::request::{Path, Query, bytes};
use crate::durable::blocking;
use crate::job::HostedJob;
use crate::model::{Accepted, LogLine, Scope, StateValue};
use crate::outbox::{Cursor, Outbox};
use crate::{Error, Kind, Result};

const JSON_LINES: &str = "application/x-ndjson";
const PAGE_BYTES: usize = 1 << 20;
const LONGEST_WAIT_SECONDS: u64 = 60;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(post_records))
        .routes(routes!(read_output))
        .routes(routes!(read_dead_letters))
        .routes(routes!(state_of_key))
        .routes(routes!(state))
        .routes(routes!(read_log))
}

/// Adds records to an input. They are all durable when this succeeds, and none has been taken when it is refused.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/inputs/{input}", tag = "records",
    params(("Idempotency-Key" = Option<String>, Header, description = "A request that repeats a key adds nothing")),
    request_body(content((String = "application/x-ndjson"), (String = "text/csv"))),
    responses(
        (status = OK, body = Accepted),
        (status = BAD_REQUEST, description = "A record cannot be decoded", body = crate::model::Problem),
        (status = TOO_MANY_REQUESTS, description = "The job is behind", body = crate::model::Problem),
    )
)]
async fn post_records(
    caller: Caller,
    Path((job, input)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Accepted>> {
    let job = caller.job(Scope::Ingest, &job)?;
    let (tenant, quotas) = (Arc::clone(&job.tenant), job.tenant.quotas());
    let is_csv = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/csv"));
    let key =
        headers.get("idempotency-key").filter(|key| !key.is_empty()).map(|key| Digest::of(key.as_bytes()).short());
    let records = bytes(body, quotas.request_bytes, &quotas.named("request-size")).await?;
    let posting = job.post(input, records, if is_csv { FormatName::Csv } else { FormatName::Jsonl }, key);
    // The caller goes along, so that one who hangs up still counts until the work is done.
    tenant.run(async move { (posting.await, caller).0 }).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Reading {
    /// The `Weir-Cursor` header of an earlier reply. Without it, the rows start with the oldest that is retained.
    cursor: Option<String>,
    /// Without a cursor, start with the last commits that hold about a megabyte.
    #[serde(default)]
    recent: bool,
    /// For how many seconds to wait if there is no row yet, up to 60.
    #[serde(default)]
    wait: u64,
    /// Keep the reply open, and add rows as they are committed.
    #[serde(default)]
    follow: bool,
}

/// About a megabyte of an output's committed rows, with the cursor after them in the `Weir-Cursor` header.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/outputs/{output}", tag = "records", params(Reading),
    responses(
        (status = OK, body = String, content_type = "application/x-ndjson", headers(("Weir-Cursor" = String))),
        (status = GONE, description = "Rows after the cursor have expired", body = crate::model::Problem),
    )
)]
async fn read_output(
    caller: Caller,
    Path((job, output)): Path<(String, String)>,
    Query(how): Query<Reading>,
) -> Result<Response> {
    read(caller, &job, Some(&output), how).await
}

/// The records that a job has set aside, read as an output is.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/dead-letters", tag = "records", params(Reading),
    responses((status = OK, body = String, content_type = "application/x-ndjson", headers(("Weir-Cursor" = String))))
)]
async fn read_dead_letters(caller: Caller, Path(job): Path<String>, Query(how): Query<Reading>) -> Result<Response> {
    read(caller, &job, None, how).await
}

async fn read(mut caller: Caller, job: &str, output: Option<&str>, how: Reading) -> Result<Response> {
    let job = caller.job(Scope::Read, job)?;
    caller.start_waiting()?;
    let outbox = job.outbox(output).await?;
    let cursor = match how.cursor {
        Some(text) => Cursor::parse(&text, &job.id)?,
        None if how.recent => outbox.near_end(PAGE_BYTES),
        None => outbox.start(),
    };
    let reader = OutputReader { caller, job, outbox };
    let (rows, cursor) = reader.page(cursor, if how.follow { 0 } else { how.wait }).await?;
    if !how.follow {
        return Ok(
            ([("content-type", JSON_LINES), ("weir-cursor", &cursor.to_text(&reader.job.id))], rows).into_response()
        );
    }
    // An error breaks the connection off, so that it cannot pass for the end of the rows.
    let pages = stream::try_unfold((reader, Some(rows), cursor), async |(reader, first, cursor)| {
        let (rows, cursor) = match first {
            Some(rows) => (rows, cursor),
            None => reader.page(cursor, 1).await?,
        };
        Ok::<_, Error>(Some((rows, (reader, None, cursor))))
    });
    Ok(([("content-type", JSON_LINES)], Body::from_stream(pages)).into_response())
}

struct OutputReader {
    caller: Caller,
    job: Arc<HostedJob>,
    outbox: Arc<Outbox>,
}

impl OutputReader {
    async fn page(&self, cursor: Cursor, wait_seconds: u64) -> Result<(Vec<u8>, Cursor)> {
        let has_rows = wait(wait_seconds, self.outbox.wait_beyond(cursor)).await;
        // Meanwhile the token may have been revoked, or the job deleted.
        if !Arc::ptr_eq(&self.caller.job(Scope::Read, &self.job.name)?, &self.job) {
            return Err(Kind::Expired.because("the job has been deleted"));
        }
        let outbox = Arc::clone(&self.outbox);
        if has_rows {
            self.job.tenant.run(blocking(move || outbox.read(cursor, PAGE_BYTES))).await
        } else {
            Ok((Vec::new(), cursor))
        }
    }
}

/// Whether something came about in time.
async fn wait(seconds: u64, event: impl Future) -> bool {
    timeout(Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS)), event).await.is_ok()
}

/// What a state holds for a key at this moment, committed or not. `state` may be `OPERATOR.STATE`.
#[utoipa::path(get, path = "/v1/jobs/{job}/state/{state}/{key}", tag = "records", responses((status = OK, body = StateValue)))]
async fn state_of_key(
    caller: Caller,
    Path((job, name, key)): Path<(String, String, String)>,
) -> Result<Json<StateValue>> {
    state(caller, Path((job, name)), Query(Keyed { key: Some(key) })).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Keyed {
    /// A key that a path cannot hold, such as an empty one.
    key: Option<String>,
}

/// What a broadcast state holds, or the first task's list.
#[utoipa::path(get, path = "/v1/jobs/{job}/state/{state}", tag = "records", params(Keyed), responses((status = OK, body = StateValue)))]
async fn state(
    caller: Caller,
    Path((job, name)): Path<(String, String)>,
    Query(of): Query<Keyed>,
) -> Result<Json<StateValue>> {
    let content = caller.job(Scope::Read, &job)?.state(&name, of.key).await?;
    let truncated = content.as_ref().is_some_and(|content| content.is_cut);
    let value = content.map(|content| RawValue::from_string(content.json)).transpose();
    Ok(Json(StateValue { value: value.map_err(|error| Kind::Internal.because(error.to_string()))?, truncated }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Tailing {
    /// The number of the last line that has been seen.
    #[serde(default)]
    after: u64,
    /// For how many seconds to wait if there is no later one yet, up to 60.
    #[serde(default)]
    wait: u64,
}

/// A job's latest log lines: up to a thousand, since the server started.
#[utoipa::path(get, path = "/v1/jobs/{job}/logs", tag = "records", params(Tailing), responses((status = OK, body = [LogLine])))]
async fn read_log(
    mut caller: Caller,
    Path(name): Path<String>,
    Query(how): Query<Tailing>,
) -> Result<Json<Vec<LogLine>>> {
    caller.start_waiting()?;
    wait(how.wait, caller.job(Scope::Read, &name)?.log.wait_beyond(how.after)).await;
    Ok(Json(caller.job(Scope::Read, &name)?.log.after(how.after)))
}
