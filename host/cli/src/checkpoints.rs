//! `weir savepoint`.

use bytesize::ByteSize;

use crate::inspect::open_storage;
use crate::report::say;

pub async fn save(checkpoints: &str, checkpoint: Option<u64>, target: &str) -> anyhow::Result<()> {
    let savepoint = weir_job::take_savepoint(&open_storage(checkpoints)?, checkpoint, target).await?;
    say(format_args!("saved checkpoint {} to {target} ({})", savepoint.id, ByteSize(savepoint.size().full_bytes)));
    if savepoint.job.is_sealed() {
        say(format_args!("warning: that run drained and closed its timers, so the savepoint takes no new input"));
    }
    Ok(())
}
