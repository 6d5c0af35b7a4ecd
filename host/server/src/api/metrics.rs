//! Metrics in Prometheus's text format. They are read from what jobs count anyway, when they are asked for.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use axum::response::{IntoResponse, Response};
use axum::routing::get;
use utoipa_axum::routes;
use weir_job::{Ledger, Progress, Readings};
use weir_records::Timestamp;

use super::Routes;
use super::caller::Caller;
use crate::Result;
use crate::model::{JobStatus, Phase};
use crate::tenant::Tenant;

pub(super) fn routes() -> Routes {
    // Prometheus looks at `/metrics` unless it is told otherwise.
    Routes::new().routes(routes!(metrics)).route("/metrics", get(metrics))
}

/// The metrics of the caller's tenant. The admin gets every tenant's, unless one is named.
#[utoipa::path(get, path = "/v1/metrics", tag = "inspection", responses((status = OK, body = String, content_type = "text/plain")))]
async fn metrics(caller: Caller) -> Result<Metrics> {
    let mut metrics = Metrics::default();
    for tenant in caller.readable_tenants()? {
        metrics.add_tenant(&tenant);
        for job in tenant.jobs() {
            metrics.add_job(&Labels::default().and("tenant", &tenant.name), &job.status(), job.progress().as_deref());
        }
    }
    Ok(metrics)
}

/// The text between a sample's braces.
#[derive(Default)]
pub(super) struct Labels(String);

impl Labels {
    fn and(&self, name: &str, value: impl Display) -> Self {
        let value = value.to_string().replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        Self(format!(r#"{}{}{name}="{value}""#, self.0, if self.0.is_empty() { "" } else { "," }))
    }
}

/// The text of each family of samples, by its name.
#[derive(Default)]
pub(super) struct Metrics(BTreeMap<&'static str, String>);

impl Metrics {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    fn add(&mut self, labels: &Labels, name: &'static str, value: impl Display, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let family =
            self.0.entry(name).or_insert_with(|| format!("# HELP weir_{name} {help}\n# TYPE weir_{name} {kind}\n"));
        writeln!(family, "weir_{name}{{{}}} {value}", labels.0).expect("writing to memory cannot fail");
    }

    fn add_time(&mut self, labels: &Labels, name: &'static str, time: Option<Timestamp>, help: &str) {
        time.into_iter().for_each(|time| self.add(labels, name, time.0 as f64 / 1e3, help));
    }

    fn add_tenant(&mut self, tenant: &Tenant) {
        let usage = &tenant.usage;
        for quota in [&usage.disk, &usage.guest_memory, &usage.state, &usage.timers] {
            let labels = Labels::default().and("tenant", &tenant.name).and("quota", quota.name());
            self.add(
                &labels,
                "quota_used_ratio",
                quota.used() as f64 / quota.limit().max(1) as f64,
                "The part of a quota that is used.",
            );
        }
    }

    pub fn add_job(&mut self, owner: &Labels, status: &JobStatus, progress: Option<&Progress>) {
        // Prometheus has a `job` label of its own.
        let job = &owner.and("job_name", &status.name);
        self.add(job, "job_up", u8::from(status.phase == Phase::Running), "Whether the job is running and well.");
        self.add(job, "job_failures_total", status.failures, "Failures since the server started.");
        self.add(job, "job_records_read_total", status.records_read, "Records read, bad ones included.");
        self.add(job, "job_rows_written_total", status.rows_written, "Rows written to outputs.");
        self.add(job, "job_dead_letters_total", status.dead_letters, "Records set aside.");
        for (input, bytes) in &status.inputs {
            self.add(&job.and("input", input), "input_backlog_bytes", bytes, "Posted records that wait to be read.");
        }
        let Some(progress) = progress else { return };
        let summary = progress.summary();
        self.add(job, "job_late_records_total", summary.late_records, "Records that came too late for a window.");
        self.add(job, "checkpoints_total", summary.checkpoints, "Checkpoints completed.");
        self.add_readings(job, &progress.readings());
        progress.last_checkpoint().into_iter().for_each(|last| self.add_ledger(job, &last.job.ledger));
    }

    fn add_readings(&mut self, job: &Labels, readings: &Readings) {
        self.add(
            job,
            "inputs_blocked_seconds_total",
            readings.inputs_blocked_seconds,
            "Time that reading has waited for operators.",
        );
        for (input, reading) in &readings.inputs {
            self.add(&job.and("input", input), "input_records_total", reading.records, "Records read from an input.");
        }
        for (id, reading) in &readings.operators {
            let operator = job.and("operator", id);
            self.add_time(
                &operator,
                "operator_watermark_timestamp_seconds",
                reading.watermark,
                "An operator's watermark.",
            );
            for (task, flow) in reading.tasks.iter().enumerate() {
                let task = &operator.and("task", task);
                self.add(task, "task_records_in_total", flow.records_in, "Records handled.");
                self.add(task, "task_rows_out_total", flow.rows_out, "Rows emitted.");
                self.add(task, "task_busy_seconds_total", flow.busy_seconds, "Time spent on records and timers.");
                self.add(
                    task,
                    "task_blocked_seconds_total",
                    flow.blocked_seconds,
                    "Time spent waiting for what comes after.",
                );
            }
        }
    }

    fn add_ledger(&mut self, job: &Labels, ledger: &Ledger) {
        if let Some(last) = ledger.history.last() {
            self.add_time(job, "checkpoint_timestamp_seconds", Some(last.time), "When the last checkpoint was taken.");
            self.add(job, "checkpoint_duration_seconds", last.took_micros as f64 / 1e6, "How long it took to store.");
            self.add(
                job,
                "checkpoint_pause_seconds",
                last.pause_micros as f64 / 1e6,
                "The longest that a task stood still for it.",
            );
            self.add(job, "checkpoint_written_bytes", last.delta_bytes, "What it wrote.");
            self.add(job, "checkpoint_size_bytes", last.full_bytes, "What a restore of it reads.");
            self.add(job, "state_memory_bytes", last.memory_bytes, "The memory that state took then.");
        }
        for (id, operator) in &ledger.operators {
            for state in &operator.states {
                let (labels, usage) = (&job.and("operator", id).and("state", &state.name), state.usage);
                self.add(labels, "state_keys", usage.keys, "Keys or windows that hold a state.");
                self.add(labels, "state_entries", usage.entries, "Its values, elements, entries or timers.");
                self.add(labels, "state_live_bytes", usage.live_bytes, "Their size.");
                self.add(
                    labels,
                    "state_expired_bytes",
                    usage.expired_bytes,
                    "What has expired and is not yet reclaimed.",
                );
                self.add(labels, "state_disk_bytes", usage.disk_bytes, "Its files in the last checkpoint.");
                self.add(
                    labels,
                    "state_estimated",
                    u8::from(usage.is_estimate),
                    "Whether its figures come from a sample.",
                );
            }
        }
        for split in ledger.splits.iter().filter(|split| split.is_active) {
            let labels = job.and("input", &split.input).and("split", &split.split);
            self.add_time(
                &labels,
                "split_watermark_timestamp_seconds",
                split.watermark,
                "The watermark of a split that is active.",
            );
        }
    }
}

impl IntoResponse for Metrics {
    fn into_response(self) -> Response {
        ([("content-type", "text/plain; version=0.0.4; charset=utf-8")], self.0.into_values().collect::<String>())
            .into_response()
    }
}
