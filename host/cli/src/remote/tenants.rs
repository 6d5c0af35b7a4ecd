//! `weir tenant` and `weir token`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use reqwest::Method;
use weir_job::Document;
use weir_server::model::{Grant, NewTenant, NewToken, Scope, TenantInfo, TokenInfo};

use super::{Client, pair};
use crate::arguments::Json;
use crate::report::{grouped, say, show, show_json, show_table};

#[derive(Args)]
pub struct TenantArguments {
    #[command(subcommand)]
    command: TenantCommand,
}

#[derive(Subcommand)]
enum TenantCommand {
    /// Create a tenant, and print its first token
    Create {
        name: String,
        /// A quota that differs from the default, such as disk=50GiB
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
        quota: Vec<(String, String)>,
        #[command(flatten)]
        json: Json,
    },
    /// List the tenants
    List(Json),
    /// Show the tenant's quotas, and what it uses of them
    Show(Json),
    /// Change a tenant's quotas, which restarts its jobs
    Set {
        name: String,
        #[arg(value_name = "QUOTA=VALUE", value_parser = pair, required = true)]
        quotas: Vec<(String, String)>,
    },
    /// Let a tenant's jobs use a bucket or a cluster by name
    Grant {
        name: String,
        connection: String,
        /// A TOML file with its `url`, and its client's `options`
        file: PathBuf,
    },
    /// Take a connection away again
    Withdraw { name: String, connection: String },
    /// Delete a tenant that has no jobs
    Delete { name: String },
}

#[derive(Args)]
pub struct TokenArguments {
    #[command(subcommand)]
    command: TokenCommand,
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Create a token, and print it
    Create {
        /// It can post records, and nothing else
        #[arg(long)]
        ingest_only: bool,
        /// It can change nothing
        #[arg(long, conflicts_with = "ingest_only")]
        read_only: bool,
        #[command(flatten)]
        json: Json,
    },
    /// List the tenant's tokens
    List(Json),
    /// Revoke a token at once
    Revoke {
        /// As `weir token list` shows it
        id: String,
    },
}

pub async fn tenant(client: &Client, arguments: TenantArguments) -> anyhow::Result<()> {
    match arguments.command {
        TenantCommand::Create { name, quota, json } => show_secret(
            client.post(&["tenants"], &NewTenant { name, quotas: quota.into_iter().collect() }).await?,
            json,
        ),
        TenantCommand::List(json) => {
            let tenants: Vec<TenantInfo> = client.get(&["tenants"]).await?;
            let row = |tenant: &TenantInfo| {
                let [jobs, state, disk] = ["jobs", "state", "disk"].map(|quota| used(tenant, quota));
                [tenant.name.clone(), jobs, state, disk]
            };
            if json.is_wanted {
                tenants.iter().try_for_each(show_json)
            } else {
                show_table(["TENANT", "JOBS", "STATE", "DISK"], tenants.iter().map(row))
            }
        }
        TenantCommand::Show(json) => {
            let tenant: TenantInfo = client.get(&["tenant"]).await?;
            if json.is_wanted {
                return show_json(&tenant);
            }
            let row = |(name, limit): (&String, &String)| [name.clone(), limit.clone(), used(&tenant, name)];
            show_table(["QUOTA", "LIMIT", "USED"], tenant.quotas.iter().map(row))?;
            tenant.connections.iter().try_for_each(|name| show(&format!("connection {name}")))
        }
        TenantCommand::Set { name, quotas } => {
            let request = client.request(Method::PATCH, &["tenants", &name, "quotas"]);
            client.send(request.json(&BTreeMap::from_iter(quotas))).await.map(drop)
        }
        TenantCommand::Grant { name, connection, file } => {
            let request = client.request(Method::PUT, &["tenants", &name, "connections", &connection]);
            client.send(request.json(&Document::read(&file)?.parse::<Grant>()?)).await.map(drop)
        }
        TenantCommand::Withdraw { name, connection } => {
            client.delete(&["tenants", &name, "connections", &connection]).await
        }
        TenantCommand::Delete { name } => client.delete(&["tenants", &name]).await,
    }
}

pub async fn token(client: &Client, arguments: TokenArguments) -> anyhow::Result<()> {
    match arguments.command {
        TokenCommand::Create { ingest_only, read_only, json } => {
            let scope = match (ingest_only, read_only) {
                (true, _) => Scope::Ingest,
                (_, true) => Scope::Read,
                _ => Scope::Full,
            };
            show_secret(client.post(&["tokens"], &NewToken { scope }).await?, json)
        }
        TokenCommand::List(json) => {
            let tokens: Vec<TokenInfo> = client.get(&["tokens"]).await?;
            let row = |token: &TokenInfo| [token.id.clone(), token.scope.to_string(), token.created.clone()];
            if json.is_wanted {
                tokens.iter().try_for_each(show_json)
            } else {
                show_table(["ID", "SCOPE", "CREATED"], tokens.iter().map(row))
            }
        }
        TokenCommand::Revoke { id } => client.delete(&["tokens", &id]).await,
    }
}

fn show_secret(token: TokenInfo, json: Json) -> anyhow::Result<()> {
    say(format_args!("token {} is not shown again; keep it in WEIR_TOKEN", token.id));
    if json.is_wanted { show_json(&token) } else { show(&token.token.unwrap_or_default()) }
}

/// It is empty for a quota that does not add up.
fn used(tenant: &TenantInfo, quota: &str) -> String {
    let is_size = tenant.quotas.get(quota).is_some_and(|limit| limit.ends_with(char::is_alphabetic));
    tenant
        .usage
        .get(quota)
        .map(|&used| if is_size { ByteSize(used).to_string() } else { grouped(used) })
        .unwrap_or_default()
}
