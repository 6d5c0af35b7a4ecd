//! `weir savepoint`.

use bytesize::ByteSize;
use weir_server::model::SavepointInfo;

use crate::arguments::Json;
use crate::inspect::open_storage;
use crate::report::{offer_json, say};

pub async fn save(checkpoints: &str, checkpoint: Option<u64>, target: String, json: Json) -> anyhow::Result<()> {
    let savepoint = weir_job::take_savepoint(&open_storage(checkpoints)?, checkpoint, &target).await?;
    let saved = SavepointInfo::of(target, &savepoint);
    say(format_args!("saved checkpoint {} to {} ({})", saved.checkpoint, saved.name, ByteSize(saved.bytes)));
    if savepoint.job.is_sealed() {
        say(format_args!("warning: that run drained and closed its timers, so the savepoint takes no new input"));
    }
    offer_json(json, &saved)
}
