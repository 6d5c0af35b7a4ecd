//! What a job file says about Kafka, as `docs/kafka.md` describes it.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};
use weir_connectors::kafka::Start;
use weir_records::TimeParser;

use super::schema::add_connection_and_topic;
use super::values::{KeyFields, Span, Text};
use crate::names::suggestion;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConnectionTable {
    pub url: String,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    options: Table,
}

impl ConnectionTable {
    /// The options by their whole names. Unless it is quoted, TOML takes `sasl.username` for a key within a table.
    pub fn options(&self) -> BTreeMap<String, String> {
        fn flatten(prefix: &str, table: &Table, options: &mut BTreeMap<String, String>) {
            for (name, value) in table {
                match value {
                    Value::Table(inner) => flatten(&format!("{prefix}{name}."), inner, options),
                    Value::String(text) => drop(options.insert(format!("{prefix}{name}"), text.clone())),
                    other => drop(options.insert(format!("{prefix}{name}"), other.to_string())),
                }
            }
        }
        let mut options = BTreeMap::new();
        flatten("", &self.options, &mut options);
        options
    }
}

/// An input's `kafka` table, but for the connection and the topic.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(description = "Where and how a topic is read.", transform = add_connection_and_topic)]
pub(crate) struct InputSettings {
    pub start: Option<Text<StartName>>,
    pub until: Option<Until>,
    pub group: Option<String>,
    pub tombstones: Option<Skip>,
    pub deleted: Option<Skip>,
    pub discovery_interval: Option<Text<Span>>,
}

/// An output's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(description = "How a topic is written.", transform = add_connection_and_topic)]
pub(crate) struct OutputSettings {
    pub key: Option<KeyFields>,
    pub time: Option<String>,
    pub tombstone: Option<String>,
    #[serde(default)]
    pub delivery: DeliveryName,
    pub progress_topic: Option<String>,
    pub refused: Option<Skip>,
}

pub(crate) struct StartName(pub Start);

impl FromStr for StartName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(match text {
            "earliest" => Start::Earliest,
            "latest" => Start::Latest,
            "group" => Start::Group,
            _ => Start::Time(TimeParser::default().parse(text.as_bytes()).map_err(|_| {
                let meant = suggestion(text, ["earliest", "latest", "group"]);
                format!(
                    "`{text}` is not \"earliest\", \"latest\", \"group\" or a time such as \"2026-01-31T12:00:00Z\"{meant}"
                )
            })?),
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Until {
    End,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Skip {
    Skip,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DeliveryName {
    #[default]
    ExactlyOnce,
    AtLeastOnce,
}
