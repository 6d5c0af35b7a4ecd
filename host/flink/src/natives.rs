//! The methods of the Java class `weir.flink.Native`, which says what each does.

use std::collections::BTreeMap;
use std::time::Duration;

use jni::JNIEnv;
use jni::objects::{JByteArray, JByteBuffer, JClass, JObject, JObjectArray, JString};
use weir_job::cluster::{Frozen, Intake, Restoring, Worker};
use weir_records::Timestamp;

use crate::bundle::Bundle;
use crate::handles;
use crate::java::{self, Callee};

/// How long a read may keep a barrier waiting.
const PATIENCE: Duration = Duration::from_millis(10);

/// Exports each function under its JNI name. A body gives a `Result`, and is [`java::guarded`].
macro_rules! natives {
    ($(fn $name:ident($env:ident $(, $argument:ident: $type:ty)*) -> $output:ty $body:block)*) => {$(
        #[allow(unsafe_code, non_snake_case, reason = "the JVM finds a method by this name")]
        #[unsafe(export_name = concat!("Java_weir_flink_Native_", stringify!($name)))]
        extern "system" fn $name<'a>(mut env: JNIEnv<'a>, _: JClass<'a> $(, $argument: $type)*) -> $output {
            java::guarded(&mut env, |$env| $body)
        }
    )*};
}

natives! {
    fn bundle(env, arguments: JObjectArray<'a>) -> JByteArray<'a> {
        let arguments = java::byte_arrays(env, &arguments)?.into_iter().map(String::from_utf8);
        Ok(env.byte_array_from_slice(&Bundle::gather(arguments.collect::<Result<_, _>>()?)?.to_bytes()?)?)
    }

    fn layout(env, bundle: JByteArray<'a>) -> JByteArray<'a> {
        let bundle = Bundle::from_bytes(&env.convert_byte_array(bundle)?)?;
        Ok(env.byte_array_from_slice(&serde_json::to_vec(&bundle.plan(1)?.layout(&bundle.file()?)?)?)?)
    }

    fn release(_env, handle: i64) -> () {
        handles::release(handle);
        Ok(())
    }

    fn openIntake(env, bundle: JByteArray<'a>, parallelism: i32, input: i32, shares: JObjectArray<'a>) -> i64 {
        let plan = Bundle::from_bytes(&env.convert_byte_array(bundle)?)?.plan(parallelism as usize)?;
        let shares = java::byte_arrays(env, &shares)?;
        Ok(handles::add(Intake::open(&plan, input as usize, &shares)?))
    }

    fn read(env, intake: i64, outlet: JObject<'a>) -> i32 {
        handles::with(intake, |intake: &mut Intake| Ok(intake.read(PATIENCE, &mut Callee { env, object: &outlet })? as i32))
    }

    fn push(env, intake: i64, lines: JByteBuffer<'a>, length: i32, outlet: JObject<'a>) -> () {
        let lines = java::borrow(env, &lines, length)?.to_vec();
        handles::with(intake, |intake: &mut Intake| Ok(intake.push(lines, &mut Callee { env, object: &outlet })?))
    }

    fn shares(env, intake: i64) -> JObjectArray<'a> {
        handles::with(intake, |intake: &mut Intake| java::new_byte_arrays(env, &intake.shares()))
    }

    fn confirm(env, intake: i64, shares: JObjectArray<'a>) -> () {
        let shares = java::byte_arrays(env, &shares)?;
        handles::with(intake, |intake: &mut Intake| Ok(intake.confirm(&shares)?))
    }

    fn intakeMetrics(env, intake: i64) -> JByteArray<'a> {
        handles::with(intake, |intake: &mut Intake| as_json(env, intake.metrics()))
    }

    fn prepare(env, bundle: JByteArray<'a>, parallelism: i32, operator: i32, task: i32, directory: JString<'a>) -> i64 {
        let plan = Bundle::from_bytes(&env.convert_byte_array(bundle)?)?.plan(parallelism as usize)?;
        let directory = java::text(env, &directory)?;
        Ok(handles::add(Restoring::new(&plan, operator as usize, task as usize, directory.as_ref())?))
    }

    fn restoreHeader(env, restoring: i64, header: JByteArray<'a>) -> bool {
        let header = env.convert_byte_array(header)?;
        handles::with(restoring, |restoring: &mut Restoring| Ok(restoring.add_header(&header)?))
    }

    fn restoreFrame(env, restoring: i64, frame: JByteArray<'a>) -> () {
        let frame = env.convert_byte_array(frame)?;
        handles::with(restoring, |restoring: &mut Restoring| Ok(restoring.add_frame(&frame)?))
    }

    fn restoreTaskItem(env, restoring: i64, state: JString<'a>, item: JByteArray<'a>) -> () {
        let (state, item) = (java::text(env, &state)?, env.convert_byte_array(item)?);
        handles::with(restoring, |restoring: &mut Restoring| {
            restoring.add_task_item(&state, &item);
            Ok(())
        })
    }

    fn start(env, restoring: i64, outlet: JObject<'a>) -> i64 {
        Ok(handles::add(handles::take::<Restoring>(restoring)?.start(&mut Callee { env, object: &outlet })?))
    }

    fn hasLoaded(env, worker: i64, outlet: JObject<'a>) -> bool {
        handles::with(worker, |worker: &mut Worker| Ok(worker.has_loaded(&mut Callee { env, object: &outlet })?))
    }

    fn process(env, worker: i64, packet: JByteBuffer<'a>, length: i32, outlet: JObject<'a>) -> i64 {
        let packet = java::borrow(env, &packet, length)?;
        step(worker, |worker| worker.process(packet, &mut Callee { env, object: &outlet }))
    }

    fn advance(env, worker: i64, watermark: i64, outlet: JObject<'a>) -> i64 {
        step(worker, |worker| worker.advance(Timestamp(watermark), &mut Callee { env, object: &outlet }))
    }

    fn wake(env, worker: i64, outlet: JObject<'a>) -> i64 {
        step(worker, |worker| worker.wake(&mut Callee { env, object: &outlet }))
    }

    fn finish(env, worker: i64, outlet: JObject<'a>) -> () {
        step(worker, |worker| worker.finish(&mut Callee { env, object: &outlet })).map(drop)
    }

    fn workerMetrics(env, worker: i64) -> JByteArray<'a> {
        handles::with(worker, |worker: &mut Worker| as_json(env, worker.metrics()?))
    }

    fn header(env, worker: i64) -> JByteArray<'a> {
        handles::with(worker, |worker: &mut Worker| Ok(env.byte_array_from_slice(&worker.header())?))
    }

    fn taskItems(env, worker: i64, state: JString<'a>) -> JObjectArray<'a> {
        let state = java::text(env, &state)?;
        handles::with(worker, |worker: &mut Worker| java::new_byte_arrays(env, &worker.task_items(&state)?))
    }

    fn freeze(_env, worker: i64) -> i64 {
        handles::with(worker, |worker: &mut Worker| Ok(handles::add(worker.freeze()?)))
    }

    fn write(env, frozen: i64, groups: JObject<'a>) -> () {
        let mut groups = Callee { env, object: &groups };
        let write = |group: weir_state::KeyGroup, frame: &[u8]| groups.lend("frame", &[group.0.into()], frame);
        Ok(handles::take::<Frozen>(frozen)?.write(write)?)
    }
}

/// Has a worker do something, and gives the time at which it is to be woken.
fn step(worker: i64, work: impl FnOnce(&mut Worker) -> weir_job::Result<()>) -> anyhow::Result<i64> {
    handles::with(worker, |worker: &mut Worker| {
        work(worker)?;
        Ok(worker.next_wake().unwrap_or(Timestamp::MAX).0)
    })
}

fn as_json<'a>(env: &JNIEnv<'a>, metrics: Vec<(&str, u64)>) -> anyhow::Result<JByteArray<'a>> {
    Ok(env.byte_array_from_slice(&serde_json::to_vec(&BTreeMap::from_iter(metrics))?)?)
}
