//! Plans the inputs and outputs that are Kafka topics, from a `kafka` table, a URL, or both.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use toml::{Table, Value};
use weir_connectors::kafka::{Cluster, Delivery, MessageFields, Reading, Topic, Url};
use weir_records::{Field, Scalar};

use crate::file::kafka::{DeliveryName, InputSettings, OutputSettings, Skip};
use crate::names::{alternatives, listed, with_suggestion};
use crate::{Hosting, JobFile, Overrides};

const USUAL_DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_DISCOVERY_INTERVAL: Duration = Duration::from_secs(86_400);

/// An output that is a topic.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Writing {
    pub topic: Topic,
    pub delivery: Delivery,
    pub fields: MessageFields,
}

/// The URL that a path is, if it is one.
pub(crate) fn url_in(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| text.starts_with(Url::SCHEME))
}

/// An argument as a message may show it. A URL may have a secret in it.
pub(super) fn without_secrets(argument: &str) -> String {
    argument.split_once(Url::SCHEME).map_or_else(|| argument.to_owned(), |(name, _)| format!("{name}{}…", Url::SCHEME))
}

/// One input or output, as it was given.
pub(super) struct End<'a> {
    pub file: &'a JobFile,
    pub flags: &'a Overrides,
    pub url: &'a str,
    /// Whether the URL is from the command line, so that its paths are relative to the working directory.
    pub is_flag: bool,
    pub table: Option<&'a Table>,
}

impl End<'_> {
    /// What to read, and whether that ends.
    pub fn reading(&self, input: &str) -> Result<(Reading, bool), String> {
        let (topic, settings): (_, InputSettings) = self.resolve()?;
        let first_operator = || self.file.job.operators.keys().next().map_or("", |id| id.as_ref());
        let job = self.flags.hosting.as_ref().map_or_else(first_operator, |hosting| &hosting.id);
        let group = settings.group.unwrap_or_else(|| format!("weir-{job}-{input}"));
        if !(1..=255).contains(&group.len()) || group.contains(char::is_control) {
            return Err("`group` must be 1 to 255 printable characters".to_owned());
        }
        let interval = settings.discovery_interval.map_or(USUAL_DISCOVERY_INTERVAL, |span| span.0.0);
        let reading = Reading {
            topic,
            group,
            start: settings.start.map(|start| start.0.0).unwrap_or_default(),
            skips_tombstones: settings.tombstones == Some(Skip::Skip),
            skips_deleted: settings.deleted == Some(Skip::Skip),
            discovery_interval: interval.min(LONGEST_DISCOVERY_INTERVAL),
        };
        Ok((reading, settings.until.is_some()))
    }

    /// How to write rows of the given fields, from an operator that is keyed by `operator_key`.
    pub fn writing(&self, fields: &[Field], operator_key: &[String]) -> Result<Writing, String> {
        let (topic, settings): (_, OutputSettings) = self.resolve()?;
        let find = |setting: &str, name: &str, scalar: Option<Scalar>| {
            let Some(column) = fields.iter().position(|field| field.name == name) else {
                let names = alternatives(name, fields.iter().map(|field| field.name.as_str()));
                return Err(format!("`{setting}` names the field `{name}`, but the output has {names}"));
            };
            match scalar {
                Some(scalar) if fields[column].scalar != scalar => Err(format!("`{setting}` must name a {scalar}")),
                None if fields[column].optional => Err(format!("`{setting}` names `{name}`, which is optional")),
                _ => Ok(column),
            }
        };
        let key_of = |names: &[String]| names.iter().map(|name| find("key", name, None)).collect::<Result<Vec<_>, _>>();
        let fields = MessageFields {
            // With the operator's key, a key's rows stay in order.
            key: settings
                .key
                .map_or_else(|| Ok(key_of(operator_key).unwrap_or_default()), |key| key_of(&key.to_vec()))?,
            time: settings.time.map(|name| find("time", &name, Some(Scalar::Timestamp))).transpose()?,
            tombstone: settings.tombstone.map(|name| find("tombstone", &name, Some(Scalar::Bool))).transpose()?,
        };
        if fields.tombstone.is_some() && fields.key.is_empty() {
            return Err("a tombstone needs a `key`".to_owned());
        }
        let delivery = match settings.delivery {
            DeliveryName::AtLeastOnce if settings.refused.is_some() => {
                return Err("`refused` needs exactly-once delivery".to_owned());
            }
            DeliveryName::AtLeastOnce => Delivery::AtLeastOnce,
            DeliveryName::ExactlyOnce => {
                let name = settings.progress_topic.unwrap_or_else(|| format!("weir-progress.{}", topic.name()));
                let progress_topic = topic.sibling(&name).map_err(|problem| format!("`progress-topic`: {problem}"))?;
                if progress_topic == topic {
                    return Err("`progress-topic` must be another topic".to_owned());
                }
                Delivery::ExactlyOnce { progress_topic, skips_refused: settings.refused.is_some() }
            }
        };
        Ok(Writing { topic, delivery, fields })
    }

    /// The topic, and the other settings. What the URL gives overrides the table.
    fn resolve<Settings: DeserializeOwned>(&self) -> Result<(Topic, Settings), String> {
        let Url { brokers, topic, parameters } = Url::parse(self.url)?;
        let mut table = self.table.cloned().unwrap_or_default();
        if !brokers.is_empty() {
            // Its login is for other brokers.
            table.remove("connection");
        }
        let (options, settings): (BTreeMap<_, _>, _) = parameters.into_iter().partition(|(name, _)| name.contains('.'));
        let topic = Some(("topic".to_owned(), topic)).filter(|(_, topic)| !topic.is_empty());
        table.extend(settings.into_iter().chain(topic).map(|(name, value)| (name, Value::String(value))));

        let mut take = |name: &str| match table.remove(name) {
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(format!("`{name}` must be text")),
            None => Ok(None),
        };
        let (connection, topic) = (take("connection")?, take("topic")?);
        let topic = topic.ok_or("it needs a topic, as `kafka.topic` or in kafka://HOST:PORT/TOPIC")?;
        let cluster = match &self.flags.hosting {
            Some(_) if !brokers.is_empty() || !options.is_empty() => {
                return Err("a job on a server cannot give an address or a client's options; name a connection that \
                            the admin has granted, as `kafka.connection`"
                    .to_owned());
            }
            Some(hosting) => granted(hosting, connection.as_deref())?,
            None => self.own_cluster(connection.as_deref(), brokers, &options)?,
        };
        let settings = table.try_into().map_err(|error: toml::de::Error| {
            error.to_string().lines().map(with_suggestion).collect::<Vec<_>>().join(" ")
        })?;
        Ok((Topic::new(Arc::new(cluster), &topic)?, settings))
    }

    fn own_cluster(
        &self,
        connection: Option<&str>,
        brokers: String,
        options: &BTreeMap<String, String>,
    ) -> Result<Cluster, String> {
        let beside_file = self.file.resolve(Path::new(""));
        let in_url = (options, if self.is_flag { Path::new("") } else { &beside_file });
        let connections = &self.file.job.connections;
        match connection.map(|name| (name, connections.get(name))) {
            None if brokers.is_empty() => Err("it needs a `kafka.connection`, or kafka://HOST:PORT/TOPIC".to_owned()),
            None => Cluster::own(&brokers, &[in_url]),
            Some((name, None)) => {
                let names = alternatives(name, connections.keys().map(String::as_str));
                Err(format!("there is no [connections.{name}]; the job has {names}"))
            }
            Some((name, Some(table))) => {
                let url = Url::parse(&table.url).map_err(|problem| format!("connection `{name}`: {problem}"))?;
                let brokers = if brokers.is_empty() { url.brokers } else { brokers };
                Cluster::own(&brokers, &[(&url.parameters, &beside_file), (&table.options(), &beside_file), in_url])
            }
        }
    }
}

fn granted(hosting: &Hosting, name: Option<&str>) -> Result<Cluster, String> {
    let clusters = || hosting.connections.iter().filter(|(_, connection)| connection.url.starts_with(Url::SCHEME));
    let Some((name, connection)) = clusters().find(|(known, _)| Some(known.as_str()) == name) else {
        let names = listed(clusters().map(|(name, _)| name.as_str()));
        return Err(format!("`kafka.connection` must name a cluster that has been granted; the tenant has {names}"));
    };
    // What is wrong with it would tell of the server's files and variables.
    Cluster::granted(name, &connection.url, &connection.options)
        .map_err(|_| format!("the options of connection `{name}` do not work; the admin must grant it again"))
}
