//! Who is asking, and what they may do. A handler can reach a tenant or a job only through here.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use weir_state::{Claim, Quota};

use crate::job::HostedJob;
use crate::model::Scope;
use crate::server::Bearer;
use crate::tenant::{Tenant, Usage};
use crate::{Error, Kind, Result, Server};

/// The header with which the admin acts for a tenant.
const TENANT_HEADER: &str = "weir-tenant";

pub(super) struct Caller {
    pub server: Arc<Server>,
    secret: String,
    acts_for: Option<String>,
    /// A tenant's request counts against its quota for as long as this is held.
    turn: Option<Claim>,
}

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self> {
        let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let (secret, acts_for) = (secret_of(parts)?.to_owned(), header(TENANT_HEADER).map(str::to_owned));
        let mut caller = Self { server: Arc::clone(server), secret, acts_for, turn: None };
        // A token that takes every turn must not keep itself from being revoked.
        let is_revocation = parts.method == Method::DELETE && parts.uri.path().starts_with("/v1/tokens/");
        if is_revocation { caller.bearer().map(drop) } else { caller.count_against(|usage| &usage.requests) }?;
        Ok(caller)
    }
}

/// The token that a request has.
pub(super) fn secret_of(parts: &Parts) -> Result<&str> {
    let credentials = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let missing = || Kind::Unauthenticated.because("the request needs the header `Authorization: Bearer TOKEN`");
    bearer.map(|(_, secret)| secret.trim()).ok_or_else(missing)
}

impl Caller {
    /// Counts the request among those that wait for rows or log lines, which leaves room for those that do work.
    pub fn start_waiting(&mut self) -> Result<()> {
        self.count_against(|usage| &usage.readers)
    }

    fn count_against(&mut self, quota: fn(&Usage) -> &Quota) -> Result<()> {
        let Bearer::Tenant(tenant, _) = self.bearer()? else { return Ok(()) };
        let quota = quota(&tenant.usage);
        let too_many =
            |_| Kind::Backpressure.because(format!("{} at once is used up", tenant.quotas().named(quota.name())));
        self.turn.insert(quota.claim()).set(1).map_err(too_many)
    }

    /// It is looked up each time, so that a long request ends when its token is revoked.
    fn bearer(&self) -> Result<Bearer> {
        self.server
            .bearer(&self.secret)
            .ok_or_else(|| Kind::Unauthenticated.because("the token is unknown, or revoked"))
    }

    pub fn check_admin(&self) -> Result<()> {
        match self.bearer()? {
            Bearer::Admin => Ok(()),
            Bearer::Tenant(..) => Err(Kind::Forbidden.because("this needs the admin's token")),
        }
    }

    /// A tenant that the admin names.
    pub fn managed(&self, name: &str) -> Result<Arc<Tenant>> {
        self.check_admin().and_then(|()| self.server.tenant(name))
    }

    /// The caller's own tenant, if the token allows what `needed` stands for.
    pub fn tenant(&self, needed: Scope) -> Result<Arc<Tenant>> {
        match (self.bearer()?, &self.acts_for) {
            (Bearer::Admin, Some(name)) => self.server.tenant(name),
            (Bearer::Admin, None) => Err(Kind::Forbidden
                .because("use a tenant's token, or name the tenant with --tenant or the header `Weir-Tenant`")),
            (Bearer::Tenant(own, _), Some(name)) if own.name != *name => {
                Err(Kind::Forbidden.because("only the admin can act for another tenant"))
            }
            (Bearer::Tenant(own, scope), _) if scope == Scope::Full || scope == needed => Ok(own),
            (Bearer::Tenant(_, Scope::Ingest), _) => Err(Kind::Forbidden.because("this token can only post records")),
            (Bearer::Tenant(..), _) => Err(Kind::Forbidden.because("this token can only read")),
        }
    }

    /// The caller's own tenant or, for the admin who names none, every one.
    pub fn readable_tenants(&self) -> Result<Vec<Arc<Tenant>>> {
        match (self.bearer()?, &self.acts_for) {
            (Bearer::Admin, None) => Ok(self.server.tenants()),
            _ => Ok(vec![self.tenant(Scope::Read)?]),
        }
    }

    /// Names belong to a tenant, so another's job is one that does not exist.
    pub fn job(&self, needed: Scope, name: &str) -> Result<Arc<HostedJob>> {
        self.tenant(needed)?.job(name)
    }
}
