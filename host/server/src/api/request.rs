//! The parts of a request, read within limits and refused in the API's own words.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::{Error, Kind, Result};

const LARGEST_JSON: usize = 256 << 10;
const SLOWEST_BODY: Duration = Duration::from_secs(300);

pub(super) struct Path<T>(pub T);

pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Kind::Invalid.because(rejection.body_text()))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Kind::Invalid.because(rejection.body_text()))
    }
}

/// A body of at most `most_bytes`, which `limit` names. One that says that it is longer is not read at all.
pub(super) async fn bytes(body: Body, most_bytes: usize, limit: &str) -> Result<Vec<u8>> {
    let too_large = || Kind::TooLarge.because(format!("the body is larger than {limit}"));
    if body.size_hint().lower() > most_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(SLOWEST_BODY, Limited::new(body, most_bytes).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes().into()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(cause)) => Err(Kind::Invalid.because(format!("the body could not be read: {cause}"))),
        Err(_) => Err(Kind::Invalid.because("the body took too long to arrive")),
    }
}

/// No body stands for an empty object.
pub(super) async fn json<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bytes = bytes(body, LARGEST_JSON, "256 KiB").await?;
    let parsed = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
    parsed.map_err(|error| Error { line: Some(error.line() as u64), ..Kind::Invalid.because(error.to_string()) })
}
