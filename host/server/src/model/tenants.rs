//! Tenants, their connections and their tokens.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A tenant to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    /// Its name.
    pub name: String,
    /// The quotas that differ from the defaults, such as `"disk": "50GiB"`.
    #[serde(default)]
    pub quotas: BTreeMap<String, String>,
}

/// A tenant, with what it may use and does use.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TenantInfo {
    /// Its name.
    pub name: String,
    /// Every quota.
    pub quotas: BTreeMap<String, String>,
    /// What is used of those quotas that add up, in bytes or as a count.
    pub usage: BTreeMap<String, u64>,
    /// The names of the connections that it has been granted.
    pub connections: Vec<String>,
}

/// A bucket or a cluster that a tenant's jobs may name.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// Where it is, such as `s3://BUCKET/PREFIX`.
    pub url: String,
    /// Its client's settings, credentials among them. No reply ever has them.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
}

/// What a token allows, within its tenant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Everything.
    #[default]
    Full,
    /// Posting records, and nothing else.
    Ingest,
    /// Everything that changes nothing.
    Read,
}

/// A token to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it allows.
    #[serde(default)]
    pub scope: Scope,
}

/// A token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenInfo {
    /// What to revoke it by.
    pub id: String,
    /// What it allows.
    pub scope: Scope,
    /// When it was created.
    pub created: String,
    /// The secret. Only the reply that creates it has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// Whom a token stands for.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Session {
    /// The tenant, unless it is the admin's token.
    pub tenant: Option<String>,
    /// For the admin, every tenant.
    pub tenants: Option<Vec<String>>,
    /// Whether it can do more than read.
    pub can_change: bool,
    /// Whether this is `weir serve`, and not the console of `weir run`.
    pub is_server: bool,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
