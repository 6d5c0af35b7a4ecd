//! Bearer tokens. The server keeps only their hashes.

use serde::{Deserialize, Serialize};
use weir_operator::Digest;
use weir_records::Timestamp;

use crate::model::{Scope, TokenInfo};

/// What the server keeps of a token.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    /// A secret has 256 random bits, so a fast hash is as safe as a slow one, and a lookup's timing tells nothing.
    pub hash: String,
    pub scope: Scope,
    created: Timestamp,
}

impl Token {
    /// A new token, and its secret.
    pub fn issue(scope: Scope) -> (Self, String) {
        let secret = format!("weir_{}", random_hex::<32>());
        (Self { hash: hash(&secret), scope, created: crate::now() }, secret)
    }

    pub fn id(&self) -> &str {
        &self.hash[..12]
    }

    pub fn info(&self, secret: Option<String>) -> TokenInfo {
        TokenInfo { id: self.id().to_owned(), scope: self.scope, created: self.created.to_string(), token: secret }
    }
}

pub(crate) fn hash(secret: &str) -> String {
    Digest::of(secret.as_bytes()).to_string()
}

pub(crate) fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    hex::encode(bytes)
}
