//! Crossing to and from Java: failures, direct buffers and callbacks.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use jni::JNIEnv;
use jni::objects::{JByteArray, JByteBuffer, JObject, JObjectArray, JString, JValue};
use weir_job::cluster::Outlet;
use weir_operator::LogLine;
use weir_records::{Printable, Timestamp};

/// Runs the body of a native method. Its error or its panic becomes a `WeirException`.
pub fn guarded<'a, T: Default>(env: &mut JNIEnv<'a>, body: impl FnOnce(&mut JNIEnv<'a>) -> Result<T>) -> T {
    attempt(|| body(env)).unwrap_or_else(|error| {
        // An exception from a callback is the cause, and goes on as it is.
        if !env.exception_check().unwrap_or(true) {
            // If this fails, the JVM has thrown something else.
            drop(env.throw_new(exception_for(&error), error.to_string()));
        }
        T::default()
    })
}

/// Flink restarts a job after any exception but a `Permanent` one.
fn exception_for(error: &anyhow::Error) -> &'static str {
    use weir_job::Error::{BadRecord, Invalid, MostlyBad, Operator, Refused, Unreadable};
    use weir_operator::Error::{Callback, EndlessTimers};
    let would_recur = match error.downcast_ref() {
        Some(Invalid(_) | Refused(_) | BadRecord(_) | MostlyBad(_) | Unreadable { .. }) => true,
        // A limit may have been reached only because the machine was busy.
        Some(Operator { cause, .. }) => matches!(**cause, Callback { limit: None, .. } | EndlessTimers { .. }),
        _ => false,
    };
    if would_recur { "weir/flink/WeirException$Permanent" } else { "weir/flink/WeirException" }
}

fn attempt<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("weir has panicked, which is a bug in it: {}", message.unwrap_or("no message")))
    })
}

pub fn text(env: &mut JNIEnv<'_>, string: &JString<'_>) -> Result<String> {
    Ok(env.get_string(string)?.into())
}

/// The elements of a `byte[][]`.
pub fn byte_arrays(env: &mut JNIEnv<'_>, array: &JObjectArray<'_>) -> Result<Vec<Vec<u8>>> {
    let length = env.get_array_length(array)?;
    let element = |index| {
        let element = JByteArray::from(env.get_object_array_element(array, index)?);
        Ok(env.convert_byte_array(env.auto_local(element))?)
    };
    (0..length).map(element).collect()
}

/// A `byte[][]`.
pub fn new_byte_arrays<'a>(env: &mut JNIEnv<'a>, items: &[Vec<u8>]) -> Result<JObjectArray<'a>> {
    let array = env.new_object_array(items.len().try_into()?, "[B", JObject::null())?;
    for (index, item) in (0..).zip(items) {
        env.set_object_array_element(&array, index, env.auto_local(env.byte_array_from_slice(item)?))?;
    }
    Ok(array)
}

/// The first `length` bytes of a direct buffer.
#[allow(unsafe_code, reason = "a batch crosses without a copy")]
pub fn borrow<'a>(env: &JNIEnv<'_>, buffer: &'a JByteBuffer<'_>, length: i32) -> Result<&'a [u8]> {
    let (address, length) = (env.get_direct_buffer_address(buffer)?, usize::try_from(length)?);
    ensure!(length <= env.get_direct_buffer_capacity(buffer)?, "the buffer is shorter than its content");
    // SAFETY: The reference keeps the memory alive, and the range is within it. Each buffer belongs to one `Batch`,
    // which only the calling thread writes to, and not while it is being handled.
    Ok(unsafe { std::slice::from_raw_parts(address, length) })
}

/// A Java object that is called back.
pub struct Callee<'a, 'b> {
    pub env: &'b mut JNIEnv<'a>,
    pub object: &'b JObject<'a>,
}

impl Callee<'_, '_> {
    /// Calls a method that takes some `int`s and a direct buffer, which it may read only until it returns.
    #[allow(unsafe_code, reason = "a batch crosses without a copy")]
    pub fn lend(&mut self, method: &str, numbers: &[i32], bytes: &[u8]) -> io::Result<()> {
        let signature = format!("({}Ljava/nio/ByteBuffer;)V", "I".repeat(numbers.len()));
        let called = self.env.with_local_frame(2, |env| {
            // SAFETY: The bytes outlive the call. The callees, `Outlet` and `KeyGroups`, copy them and keep no buffer.
            let buffer = unsafe { env.new_direct_byte_buffer(bytes.as_ptr().cast_mut(), bytes.len()) }?;
            let arguments: Vec<_> = numbers.iter().copied().map(JValue::Int).chain([(&buffer).into()]).collect();
            env.call_method(self.object, method, &signature, &arguments).map(drop)
        });
        called.map_err(io::Error::other)
    }
}

impl Outlet for Callee<'_, '_> {
    fn packet(&mut self, operator: usize, task: usize, packet: &[u8]) -> io::Result<()> {
        self.lend("packet", &[operator as i32, task as i32], packet)
    }

    fn lines(&mut self, output: Option<usize>, lines: &[u8], times: &[Timestamp]) -> io::Result<()> {
        let words: Vec<_> = times.iter().map(|time| time.0.to_be_bytes()).collect();
        let numbers = [output.map_or(-1, |output| output as i32), times.len() as i32];
        self.lend("lines", &numbers, &[words.as_flattened(), lines].concat())
    }

    fn watermark(&mut self, watermark: Timestamp, is_idle: bool) -> io::Result<()> {
        let called = self.env.call_method(self.object, "watermark", "(JZ)V", &[watermark.0.into(), is_idle.into()]);
        called.map(drop).map_err(io::Error::other)
    }

    fn log(&mut self, line: &LogLine) -> io::Result<()> {
        self.lend("log", &[line.level as i32], Printable(&line.message).to_string().as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::attempt;
    use crate::handles;

    #[test]
    fn a_panic_becomes_an_error_and_its_object_is_not_used_again() {
        let handle = handles::add(Vec::<u8>::new());
        let error = attempt(|| handles::with(handle, |bytes: &mut Vec<u8>| Ok(bytes[0]))).unwrap_err();
        assert!(error.to_string().contains("index out of bounds"), "{error}");
        let error = handles::with(handle, |bytes: &mut Vec<u8>| Ok(bytes.len())).unwrap_err();
        assert!(error.to_string().contains("panicked before"), "{error}");
    }
}
