//! The `call` interface: keys, times and settings.

use weir_records::Timestamp;

use super::Session;
use crate::bindings::weir::operator::{call, types as wit};

fn words(times: impl Iterator<Item = Timestamp>) -> Vec<u8> {
    times.map(|time| time.0.to_le_bytes()).collect::<Vec<_>>().into_flattened()
}

impl call::Host for Session {
    fn keys(&mut self) -> wasmtime::Result<wit::Column> {
        let mut data = Vec::with_capacity(self.call.slots.len() * 16);
        let append = |&slot| {
            data.extend_from_slice(self.store.key(slot));
            (data.len() as u32).to_le_bytes()
        };
        let ends = self.call.slots.iter().map(append).collect::<Vec<_>>().into_flattened();
        Ok(wit::Column { present: Vec::new(), ends, data })
    }

    fn times(&mut self) -> wasmtime::Result<Vec<u8>> {
        Ok(match &self.call.firing {
            Some((times, _)) => words(times.iter().copied()),
            None => words(self.call.origins.iter().map(|origin| origin.time)),
        })
    }

    fn watermarks(&mut self) -> wasmtime::Result<Vec<u8>> {
        let firing = self.call.firing.as_ref().map(|&(_, watermark)| watermark);
        Ok(words(self.call.origins.iter().map(|origin| firing.unwrap_or(origin.watermark))))
    }

    fn windows(&mut self) -> wasmtime::Result<Vec<u8>> {
        Ok(words(self.call.windows.as_flattened().iter().copied()))
    }

    fn now(&mut self) -> wasmtime::Result<i64> {
        Ok(self.store.clocks().now.0)
    }

    fn task(&mut self) -> wasmtime::Result<(u32, u32)> {
        let task = self.store.task();
        Ok((task.index as u32, task.parallelism as u32))
    }

    fn config(&mut self, name: String) -> wasmtime::Result<Option<String>> {
        Ok(self.settings.config.get(&name).cloned())
    }
}
