//! What one task keeps of an input that every task reads for itself.

use std::io;

use weir_operator::LogLine;
use weir_records::Timestamp;

use super::Outlet;

#[derive(Default)]
pub(super) struct Inbox {
    /// The operator and the task.
    pub address: (usize, usize),
    pub packets: Vec<Vec<u8>>,
    pub dead_letters: Vec<u8>,
    pub log: Vec<LogLine>,
}

impl Outlet for Inbox {
    fn packet(&mut self, operator: usize, task: usize, packet: &[u8]) -> io::Result<()> {
        self.packets.extend(((operator, task) == self.address).then(|| packet.to_vec()));
        Ok(())
    }

    fn lines(&mut self, _: Option<usize>, lines: &[u8], _: &[Timestamp]) -> io::Result<()> {
        self.dead_letters.extend_from_slice(lines);
        Ok(())
    }

    fn watermark(&mut self, _: Timestamp, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn log(&mut self, line: &LogLine) -> io::Result<()> {
        self.log.push(line.clone());
        Ok(())
    }
}
