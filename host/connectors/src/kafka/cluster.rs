//! Where a topic is, and how to log in there.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::{env, fmt, fs, iter};

use percent_encoding::percent_decode_str;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

/// The options that weir's guarantees rest on.
const RESERVED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "metadata.broker.list",
    "request.required.acks",
    "transactional.id",
];

const SECRET_ENDINGS: [&str; 4] = ["password", "passphrase", "secret", "key.pem"];

/// `kafka://BROKERS/TOPIC?NAME=VALUE&…`, of which each part may be left out.
#[derive(Default)]
pub struct Url {
    /// `HOST:PORT`, or several with commas between them.
    pub brokers: String,
    /// The topic.
    pub topic: String,
    /// The query.
    pub parameters: BTreeMap<String, String>,
}

impl Url {
    /// What every such URL starts with.
    pub const SCHEME: &str = "kafka://";

    /// Reads a URL. An error never repeats it, as it may hold a secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        let rest = text.strip_prefix(Self::SCHEME).ok_or("the URL must start with kafka://")?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if place.contains('@') {
            return Err("a URL takes no login; use the options `sasl.username` and `sasl.password`".to_owned());
        }
        let (brokers, topic) = place.split_once('/').unwrap_or((place, ""));
        let parameter = |pair: &str| {
            let (name, value) = pair.split_once('=').ok_or("each parameter of the URL must be NAME=VALUE")?;
            Ok((name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()))
        };
        let parameters = query.split('&').filter(|pair| !pair.is_empty()).map(parameter);
        let parameters = parameters.collect::<Result<_, String>>()?;
        Ok(Self { brokers: brokers.to_owned(), topic: topic.to_owned(), parameters })
    }
}

/// Options, and the folder that their paths are relative to. Later ones override earlier ones.
type Options<'a> = (&'a BTreeMap<String, String>, &'a Path);

/// Brokers, and the options of the clients that talk to them.
#[derive(PartialEq, Eq)]
pub struct Cluster {
    name: String,
    is_private: bool,
    options: BTreeMap<String, String>,
}

impl Cluster {
    /// A cluster as a job's author gives it. Secrets must be `env:NAME` or `file:PATH`.
    pub fn own(brokers: &str, layers: &[Options<'_>]) -> Result<Self, String> {
        let is_secret = |name: &str| SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_reference = |value: &str| value.starts_with("env:") || value.starts_with("file:");
        if let Some((name, _)) =
            layers.iter().flat_map(|layer| layer.0).find(|(name, value)| is_secret(name) && !is_reference(value))
        {
            return Err(format!("`{name}` is a secret, so give it as \"env:VARIABLE\" or \"file:PATH\""));
        }
        Self::new(brokers.to_owned(), false, brokers, layers)
    }

    /// A cluster that a server's admin has granted. Messages give nothing of it but the connection's name.
    pub fn granted(connection: &str, url: &str, options: &BTreeMap<String, String>) -> Result<Self, String> {
        let name = format!("connection `{connection}`");
        Url::parse(url).and_then(|Url { brokers, mut parameters, .. }| {
            parameters.extend(options.clone());
            Self::new(name, true, &brokers, &[(&parameters, Path::new(""))])
        })
    }

    fn new(name: String, is_private: bool, brokers: &str, layers: &[Options<'_>]) -> Result<Self, String> {
        if brokers.is_empty() {
            return Err("the URL names no broker; write it as kafka://HOST:PORT".to_owned());
        }
        let mut options = BTreeMap::from([("bootstrap.servers".to_owned(), brokers.to_owned())]);
        for ((option, value), folder) in
            layers.iter().flat_map(|&(given, folder)| given.iter().zip(iter::repeat(folder)))
        {
            let value = resolve(option, value, folder).and_then(|value| check(option, &value).map(|()| value));
            options.insert(option.clone(), value.map_err(|problem| format!("option `{option}` {problem}"))?);
        }
        if !options.keys().any(|option| option.starts_with("ssl.ca.")) {
            // OpenSSL's own idea of where certificates are is that of the machine that it was built for.
            options.insert("ssl.ca.location".to_owned(), "probe".to_owned());
        }
        Ok(Self { name, is_private, options })
    }

    /// Whether messages must leave out what librdkafka says, which has addresses and user names in it.
    pub(super) fn is_private(&self) -> bool {
        self.is_private
    }

    /// A client's configuration: its own `settings`, and over them the cluster's options.
    pub(super) fn config(&self, settings: &[(&str, &str)]) -> ClientConfig {
        let usual =
            [("client.id", "weir"), ("allow.auto.create.topics", "false"), ("reconnect.backoff.max.ms", "2000")];
        let mut config = ClientConfig::new();
        config.extend(usual.iter().chain(settings).map(|&(name, value)| (name.to_owned(), value.to_owned())));
        config.extend(self.options.clone());
        config
    }
}

fn resolve(option: &str, value: &str, folder: &Path) -> Result<String, String> {
    match value.split_once(':') {
        Some(("env", name)) => env::var(name).map_err(|_| format!("needs the variable {name}, which is not set")),
        Some(("file", path)) => match fs::read_to_string(folder.join(path)) {
            Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).to_owned()),
            Err(error) => Err(format!("needs the file {}: {error}", folder.join(path).display())),
        },
        _ if option.ends_with(".location") && value != "probe" => Ok(folder.join(value).display().to_string()),
        _ => Ok(value.to_owned()),
    }
}

/// Has librdkafka judge an option. Its own message is not passed on, as that repeats the value.
fn check(option: &str, value: &str) -> Result<(), String> {
    let problem = match ClientConfig::new().set(option, value).create_native_config() {
        _ if RESERVED.contains(&option.trim_start_matches("topic.")) => "is weir's to set",
        Ok(_) => return Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => "is not one of librdkafka's",
        Err(_) => "has a value that librdkafka does not take",
    };
    Err(problem.to_owned())
}

/// A topic of a cluster.
#[derive(Clone, PartialEq, Eq)]
pub struct Topic {
    pub(super) cluster: Arc<Cluster>,
    name: Arc<str>,
}

impl Topic {
    /// The topic, if Kafka allows its name.
    pub fn new(cluster: Arc<Cluster>, name: &str) -> Result<Self, String> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if !is_plain || !(1..=249).contains(&name.len()) {
            return Err("a topic's name must be 1 to 249 letters, digits, `.`, `_` or `-`".to_owned());
        }
        Ok(Self { cluster, name: name.into() })
    }

    /// Another topic of the same cluster.
    pub fn sibling(&self, name: &str) -> Result<Self, String> {
        Self::new(Arc::clone(&self.cluster), name)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The options of its cluster's clients, secrets included, for a client that is not weir's.
    pub fn options(&self) -> &BTreeMap<String, String> {
        &self.cluster.options
    }

    /// Whether both are the same topic, as far as their addresses tell.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.cluster.name == other.cluster.name
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic `{}` at {}", self.name, self.cluster.name)
    }
}
