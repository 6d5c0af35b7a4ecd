//! Tenants, with their quotas, connections and tokens.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use futures_util::future::join_all;
use utoipa_axum::routes;
use weir_job::Connection;

use super::Routes;
use super::caller::Caller;
use super::request::{Path, json};
use crate::access::Token;
use crate::error::check_name;
use crate::model::{Grant, NewTenant, NewToken, Scope, TenantInfo, TokenInfo};
use crate::tenant::Record;
use crate::{Kind, Result};

const MOST_TOKENS: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tenants, create_tenant))
        .routes(routes!(delete_tenant))
        .routes(routes!(set_quotas))
        .routes(routes!(grant_connection, withdraw_connection))
        .routes(routes!(own_tenant))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// Every tenant.
#[utoipa::path(get, path = "/v1/tenants", tag = "admin", responses((status = OK, body = [TenantInfo])))]
async fn list_tenants(caller: Caller) -> Result<Json<Vec<TenantInfo>>> {
    caller.check_admin()?;
    Ok(Json(caller.server.tenants().iter().map(|tenant| tenant.info()).collect()))
}

/// Creates a tenant, and gives its first token.
#[utoipa::path(post, path = "/v1/tenants", tag = "admin", request_body = NewTenant, responses((status = CREATED, body = TokenInfo)))]
async fn create_tenant(caller: Caller, body: Body) -> Result<(StatusCode, Json<TokenInfo>)> {
    caller.check_admin()?;
    Ok((StatusCode::CREATED, Json(caller.server.create_tenant(json(body).await?).await?)))
}

/// Deletes a tenant that has no jobs, with its tokens, savepoints and files.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", tag = "admin", responses((status = NO_CONTENT)))]
async fn delete_tenant(caller: Caller, Path(tenant): Path<String>) -> Result<StatusCode> {
    let tenant = caller.managed(&tenant)?;
    caller.server.delete_tenant(tenant).await.map(|()| StatusCode::NO_CONTENT)
}

/// Changes some of a tenant's quotas, and restarts its jobs under them.
#[utoipa::path(
    patch, path = "/v1/tenants/{tenant}/quotas", tag = "admin", request_body = BTreeMap<String, String>,
    responses((status = OK, body = TenantInfo))
)]
async fn set_quotas(caller: Caller, Path(tenant): Path<String>, body: Body) -> Result<Json<TenantInfo>> {
    caller.check_admin()?;
    let quotas: BTreeMap<String, String> = json(body).await?;
    change_terms(&caller, &tenant, |record| record.quotas.extend(quotas)).await
}

/// Lets a tenant's jobs use a bucket or a cluster by name, and restarts them.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/connections/{name}", tag = "admin", request_body = Grant,
    responses((status = OK, body = TenantInfo))
)]
async fn grant_connection(
    caller: Caller,
    Path((tenant, name)): Path<(String, String)>,
    body: Body,
) -> Result<Json<TenantInfo>> {
    caller.check_admin().and(check_name("connection", &name))?;
    let Grant { url, options } = json(body).await?;
    let connection = Connection { url, options };
    connection.check().map_err(|problem| Kind::Invalid.because(problem))?;
    change_terms(&caller, &tenant, |record| drop(record.connections.insert(name, connection))).await
}

/// Takes a connection away. The jobs that use it fail from now on.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/connections/{name}", tag = "admin", responses((status = OK, body = TenantInfo)))]
async fn withdraw_connection(caller: Caller, Path((tenant, name)): Path<(String, String)>) -> Result<Json<TenantInfo>> {
    if !caller.managed(&tenant)?.record().connections.contains_key(&name) {
        return Err(Kind::NotFound.because(format!("the tenant has no connection `{name}`")));
    }
    change_terms(&caller, &tenant, move |record| drop(record.connections.remove(&name))).await
}

async fn change_terms(
    caller: &Caller,
    name: &str,
    change: impl FnOnce(&mut Record) + Send + 'static,
) -> Result<Json<TenantInfo>> {
    let (server, tenant) = (Arc::clone(&caller.server), caller.managed(name)?);
    // A caller who hangs up must not leave jobs running on the old terms.
    let changing = tokio::spawn(async move {
        let changed = server.change_tenant(Arc::clone(&tenant), |record| {
            change(record);
            Ok(())
        });
        changed.await?;
        join_all(tenant.jobs().iter().map(|job| job.resume())).await;
        Ok(Json(tenant.info()))
    });
    changing.await?
}

/// The caller's tenant, with its quotas and what it uses of them.
#[utoipa::path(get, path = "/v1/tenant", tag = "tenant", responses((status = OK, body = TenantInfo)))]
async fn own_tenant(caller: Caller) -> Result<Json<TenantInfo>> {
    Ok(Json(caller.tenant(Scope::Read)?.info()))
}

/// The tenant's tokens, without their secrets.
#[utoipa::path(get, path = "/v1/tokens", tag = "tenant", responses((status = OK, body = [TokenInfo])))]
async fn list_tokens(caller: Caller) -> Result<Json<Vec<TokenInfo>>> {
    Ok(Json(caller.tenant(Scope::Full)?.record().tokens.iter().map(|token| token.info(None)).collect()))
}

/// Creates a token. No later reply has its secret.
#[utoipa::path(post, path = "/v1/tokens", tag = "tenant", request_body = NewToken, responses((status = CREATED, body = TokenInfo)))]
async fn create_token(caller: Caller, body: Body) -> Result<(StatusCode, Json<TokenInfo>)> {
    let tenant = caller.tenant(Scope::Full)?;
    let NewToken { scope } = json(body).await?;
    let created = Arc::clone(&caller.server).change_tenant(tenant, move |record| {
        if record.tokens.len() >= MOST_TOKENS {
            return Err(Kind::Forbidden.because(format!("a tenant may have {MOST_TOKENS} tokens; revoke some")));
        }
        let (token, secret) = Token::issue(scope);
        Ok(record.tokens.push_mut(token).info(Some(secret)))
    });
    Ok((StatusCode::CREATED, Json(created.await?)))
}

/// Revokes a token at once.
#[utoipa::path(delete, path = "/v1/tokens/{id}", tag = "tenant", responses((status = NO_CONTENT)))]
async fn revoke_token(caller: Caller, Path(id): Path<String>) -> Result<StatusCode> {
    let revoked = Arc::clone(&caller.server).change_tenant(caller.tenant(Scope::Full)?, move |record| {
        let position = record.tokens.iter().position(|token| token.id() == id);
        record.tokens.remove(position.ok_or_else(|| Kind::NotFound.because("the tenant has no token of that id"))?);
        Ok(StatusCode::NO_CONTENT)
    });
    revoked.await
}
