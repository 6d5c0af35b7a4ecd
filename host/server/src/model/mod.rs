//! The bodies of the API's requests and replies.

mod deployments;
mod jobs;
mod tenants;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::deployments::{Change, Comparison, Deployed, Deployment, OutputComparison, Rescale, Rollback};
pub use self::jobs::{Accepted, JobStatus, LogLine, NewSavepoint, Phase, SavepointInfo, StateValue, VersionInfo};
pub use self::tenants::{Grant, NewTenant, NewToken, Scope, Session, TenantInfo, TokenInfo};

/// The body of every reply that is not a success.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// What is wrong.
    pub error: String,
    /// The line of the request's body that is at fault, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}
