//! The web console: its files, which are part of the program, and what only it asks for.

use axum::http::header;
use axum::routing::get;
use axum::{Json, Router};
use utoipa_axum::routes;

use super::Routes;
use super::caller::Caller;
use super::request::Path;
use crate::Result;
use crate::model::{Deployment, Scope, Session};

/// Nothing but the console's own files and the API, no inline code, and no string that is parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        [$($((concat!("/console/", $name), $media_type, include_str!(concat!("../../console/", $name)))),+),+]
    };
}

/// The files need no token, as they hold nothing of any tenant's.
pub(super) fn files<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files! {
        "text/css; charset=utf-8": "console.css";
        "image/svg+xml": "icon.svg";
        "text/javascript; charset=utf-8":
            "actions.js", "api.js", "chart.js", "dom.js", "format.js", "graph.js", "main.js", "pages/checkpoints.js",
            "pages/doctor.js", "pages/job.js", "pages/jobs.js", "pages/keys.js", "pages/lines.js", "pages/overview.js",
            "pages/state.js", "sizes.js";
    };
    let page = ("/", "text/html; charset=utf-8", include_str!("../../console/index.html"));
    files.into_iter().chain([page]).fold(Router::new(), |router, (path, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(session)).routes(routes!(deployment))
}

/// Whom the token stands for, and what it allows.
#[utoipa::path(get, path = "/v1/session", tag = "tenant", responses((status = OK, body = Session)))]
async fn session(caller: Caller) -> Result<Json<Session>> {
    if caller.check_admin().is_ok() {
        let tenants = caller.server.tenants().iter().map(|tenant| tenant.name.clone()).collect();
        return Ok(Json(Session { tenant: None, tenants: Some(tenants), can_change: true, is_server: true }));
    }
    let (tenant, can_change) = (caller.tenant(Scope::Read)?.name.clone(), caller.tenant(Scope::Full).is_ok());
    Ok(Json(Session { tenant: Some(tenant), tenants: None, can_change, is_server: true }))
}

/// The current version as it was deployed. Its job file may hold secrets, so a token that can only read is refused.
#[utoipa::path(get, path = "/v1/jobs/{job}/deployment", tag = "jobs", responses((status = OK, body = Deployment)))]
async fn deployment(caller: Caller, Path(job): Path<String>) -> Result<Json<Deployment>> {
    Ok(Json(caller.job(Scope::Full, &job)?.deployment()))
}
