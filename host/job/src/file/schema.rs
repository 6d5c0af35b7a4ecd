//! The job file as a JSON Schema, for editors. It is derived from the types that read the file.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use weir_state::TimeDomain;

use super::{JobFile, JobTable};

impl JobFile {
    /// The JSON Schema of a job file: its keys and their types. What depends on the components is beyond it.
    pub fn schema() -> serde_json::Value {
        // The newest draft that TOML editors know.
        let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<JobTable>();
        schema.insert("title".to_owned(), "weir job file".into());
        schema.insert("required".to_owned(), ["operators"].into());
        schema.to_value()
    }
}

/// Stands for [`TimeDomain`], whose crate knows nothing of job files.
pub(super) enum Clock {}

impl JsonSchema for Clock {
    fn schema_name() -> Cow<'static, str> {
        "Clock".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "enum": TimeDomain::ALL })
    }
}

/// Adds the keys that are taken out of a `kafka` table before the rest is read.
pub(super) fn add_connection_and_topic(settings: &mut Schema) {
    if let Some(keys) = settings.get_mut("properties").and_then(serde_json::Value::as_object_mut) {
        keys.extend(["connection", "topic"].map(|key| (key.to_owned(), serde_json::json!({ "type": "string" }))));
    }
}
