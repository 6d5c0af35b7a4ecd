//! The HTTP API. Its OpenAPI description is made from the handlers, and served at `/v1/openapi.json`.

mod caller;
mod console;
mod foreground;
mod inspection;
mod jobs;
mod metrics;
mod records;
mod request;
mod tenants;

use std::sync::Arc;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

pub use self::foreground::Console;
use crate::model::Problem;
use crate::{Error, Kind, Server};

type Routes = OpenApiRouter<Arc<Server>>;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "weir",
        description = "Runs many tenants' stream operators. A tenant's token acts for that tenant. The admin's token \
                       manages tenants, and acts for the one that a `Weir-Tenant` header names."
    ),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct Description;

pub(crate) fn router(server: Arc<Server>) -> Router {
    let routes = Routes::with_openapi(<Description as utoipa::OpenApi>::openapi());
    let parts = [
        tenants::routes(),
        jobs::routes(),
        records::routes(),
        inspection::routes(),
        metrics::routes(),
        console::routes(),
    ];
    let (router, description) = parts.into_iter().fold(routes, Routes::merge).split_for_parts();
    let description = completed(description);
    finished(router.route("/v1/openapi.json", get(async move || Json(description)))).with_state(server)
}

/// Adds the routes that need no token, and the headers that every reply has.
fn finished<S: Clone + Send + Sync + 'static>(router: Router<S>) -> Router<S> {
    router
        .merge(console::files())
        .route("/healthz", get(async || "ok\n"))
        .fallback(async || Kind::NotFound.because("there is no such route; /v1/openapi.json lists them"))
        .layer(axum::middleware::map_response(async |mut response: Response| {
            // Rows and keys are users' text, which no browser may take for a page.
            response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
            response
        }))
}

/// Adds what is the same for every route.
fn completed(mut description: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let refusal = ResponseBuilder::new().description("A refusal").content("application/json", problem).build();
    for item in description.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
        }
    }
    description
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, header) = match self.kind {
            Kind::Invalid => (StatusCode::BAD_REQUEST, None),
            Kind::Unauthenticated => (StatusCode::UNAUTHORIZED, Some([(header::WWW_AUTHENTICATE, "Bearer")])),
            Kind::Forbidden => (StatusCode::FORBIDDEN, None),
            Kind::NotFound => (StatusCode::NOT_FOUND, None),
            Kind::Conflict => (StatusCode::CONFLICT, None),
            Kind::Expired => (StatusCode::GONE, None),
            Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
            Kind::Backpressure => (StatusCode::TOO_MANY_REQUESTS, Some([(header::RETRY_AFTER, "1")])),
            Kind::OverQuota => (StatusCode::INSUFFICIENT_STORAGE, None),
            Kind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Some([(header::RETRY_AFTER, "1")])),
            Kind::Internal => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        (status, header, Json(Problem { error: self.message, line: self.line })).into_response()
    }
}
