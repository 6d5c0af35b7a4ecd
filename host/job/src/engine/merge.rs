//! Puts the records that reach a task from the tasks upstream back in the order of the input.
//!
//! Within a step, each record has an *order*: the row of the input record that it comes from or, past all those, the
//! round of timers that emitted it. Each upstream task sends its records in that order, so merging them is enough.
//! A last stage may take different keys out of that order, where its edges alternate.
//!
//! No cycle of full channels can form. A task sends every parcel, empty or not, to all the tasks that read from it; a
//! merge only ever waits for the channel that is furthest behind; and before it waits, it passes on all that it can.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc::{self, error::TryRecvError};
use weir_records::{Column, Table};

use super::exchange::{Records, Routes};
use crate::plan::Edge;
use crate::{Error, Result};

/// Where a record stands within its step.
pub(crate) type Order = u64;

/// The order of the first round of timers.
pub(super) const AFTER_ALL_RECORDS: Order = 1 << 32;

pub(super) enum Message {
    Parcel(Arc<Parcel>),
    EndOfStep,
}

/// What one transaction has emitted for one stage.
pub(super) struct Parcel {
    pub pieces: Vec<Piece>,
    /// No later parcel of this step from the same task has a lower order.
    pub frontier: Order,
}

pub(super) struct Piece {
    /// The position of the edge in the receiving stage.
    pub edge: usize,
    pub records: Arc<Records>,
    pub orders: Arc<[Order]>,
    pub routes: Routes,
}

struct Channel {
    receiver: mpsc::Receiver<Message>,
    /// None until the step's first parcel, and the highest order once the step has ended.
    frontier: Option<Order>,
}

/// A row that has been received and not yet passed on.
#[derive(Clone, Copy)]
struct Waiting {
    order: Order,
    channel: u32,
    /// Its piece among those that are held.
    piece: u32,
    row: u32,
}

/// Consecutive records along one edge. They keep all their fields, which a dead letter or a late record needs.
pub(super) struct Run {
    pub edge: usize,
    pub records: Records,
    pub orders: Vec<Order>,
    pub routes: Routes,
}

pub(super) struct Merge {
    task: usize,
    batch_rows: usize,
    /// Whether only the order of each key's records matters.
    may_regroup: bool,
    channels: Vec<Channel>,
    held: Vec<(Arc<Parcel>, usize)>,
    waiting: Vec<Waiting>,
    /// How far the records have been passed on.
    passed: Option<(Order, u32)>,
}

impl Merge {
    pub fn new(task: usize, batch_rows: usize, may_regroup: bool) -> Self {
        Self {
            task,
            batch_rows,
            may_regroup,
            channels: Vec::new(),
            held: Vec::new(),
            waiting: Vec::new(),
            passed: None,
        }
    }

    /// Adds a channel from an upstream task. Earlier stages come first.
    pub fn add_channel(&mut self, capacity: usize) -> mpsc::Sender<Message> {
        let (sender, receiver) = mpsc::channel(capacity);
        self.channels.push(Channel { receiver, frontier: None });
        sender
    }

    /// The step's next records, and the order that they reach; or none once every upstream task has ended the step.
    pub async fn next(&mut self, edges: &[Edge]) -> Result<Option<(Vec<Run>, Order)>> {
        loop {
            let Some((at, behind)) = self.channels.iter_mut().enumerate().min_by_key(|(_, channel)| channel.frontier)
            else {
                return Ok(None);
            };
            let reached = behind.frontier.map(|frontier| (frontier, at as u32));
            if behind.frontier == Some(Order::MAX) {
                if self.waiting.is_empty() {
                    self.channels.iter_mut().for_each(|channel| channel.frontier = None);
                    self.passed = None;
                    return Ok(None);
                }
                let last = self.waiting.iter().map(|row| row.order).max().unwrap_or_default();
                return Ok(Some((self.release((last, u32::MAX), edges), last)));
            }
            let can_pass = reached.filter(|&reached| {
                Some(reached) > self.passed || self.waiting.iter().any(|row| (row.order, row.channel) <= reached)
            });
            let is_full = self.waiting.len() >= self.batch_rows && can_pass.is_some();
            let message = match (if is_full { Err(TryRecvError::Empty) } else { behind.receiver.try_recv() }, can_pass)
            {
                (Ok(message), _) => message,
                (Err(_), Some(reached)) => return Ok(Some((self.release(reached, edges), reached.0))),
                (Err(_), None) => behind.receiver.recv().await.ok_or(Error::Interrupted)?,
            };
            match message {
                Message::EndOfStep => behind.frontier = Some(Order::MAX),
                Message::Parcel(parcel) => {
                    behind.frontier = Some(parcel.frontier);
                    self.hold(&parcel, at as u32);
                }
            }
        }
    }

    fn hold(&mut self, parcel: &Arc<Parcel>, channel: u32) {
        for (position, piece) in
            parcel.pieces.iter().enumerate().filter(|(_, piece)| !piece.routes.rows_of(self.task).is_empty())
        {
            let held = self.held.len() as u32;
            let rows = piece.routes.rows_of(self.task).iter();
            self.waiting.extend(rows.map(|&row| Waiting {
                order: piece.orders[row as usize],
                channel,
                piece: held,
                row,
            }));
            self.held.push((Arc::clone(parcel), position));
        }
    }

    /// Takes the rows up to an order and a channel, as runs along one edge each.
    fn release(&mut self, up_to: (Order, u32), edges: &[Edge]) -> Vec<Run> {
        self.passed = Some(up_to);
        self.waiting.sort_by_key(|row| (row.order, row.channel));
        let count = self.waiting.partition_point(|row| (row.order, row.channel) <= up_to);
        let pieces: Vec<_> = self.held.iter().map(|(parcel, position)| &parcel.pieces[*position]).collect();
        let same_edge = |a: &Waiting, b: &Waiting| pieces[a.piece as usize].edge == pieces[b.piece as usize].edge;
        if self.may_regroup && self.waiting[..count].chunk_by(same_edge).count() > 4 * edges.len() {
            regroup(&mut self.waiting[..count], &pieces, edges);
        }
        let runs = self.waiting[..count].chunk_by(same_edge).map(|rows| gather(rows, &pieces, edges)).collect();

        self.waiting.drain(..count);
        let mut still_held = Vec::new();
        let mut numbers = vec![None; self.held.len()];
        for row in &mut self.waiting {
            row.piece = *numbers[row.piece as usize].get_or_insert_with(|| {
                still_held.push(self.held[row.piece as usize].clone());
                still_held.len() as u32 - 1
            });
        }
        self.held = still_held;
        runs
    }
}

/// Puts rows that keep changing edge into few runs, as each run is a call to the guest. The runs take turns by edge,
/// and each row goes into the first of its edge that keeps its key's order.
fn regroup(rows: &mut [Waiting], pieces: &[&Piece], edges: &[Edge]) {
    let mut last_runs: HashMap<&[u8], usize> = HashMap::with_capacity(rows.len());
    let place = |&row: &Waiting| {
        let Piece { edge, records, routes, .. } = pieces[row.piece as usize];
        let keys = routes.keys(&edges[*edge], records).expect("only keyed rows are regrouped");
        let run = last_runs.entry(keys.value(row.row as usize)).or_default();
        *run += (edge + edges.len() - *run % edges.len()) % edges.len();
        (*run, row)
    };
    let mut placed: Vec<_> = rows.iter().map(place).collect();
    placed.sort_by_key(|(run, _)| *run);
    rows.iter_mut().zip(placed).for_each(|(row, (_, next))| *row = next);
}

fn gather(rows: &[Waiting], pieces: &[&Piece], edges: &[Edge]) -> Run {
    let first = pieces[rows[0].piece as usize];
    let sources = || rows.iter().map(|row| (&*pieces[row.piece as usize].records, row.row as usize));
    let column = |(position, like): (usize, &Column)| {
        Column::gather(like.scalar(), sources().map(|(records, row)| (&records.table.columns()[position], row)))
    };
    let records = Records {
        table: Table::new(rows.len(), first.records.table.columns().iter().enumerate().map(column).collect()),
        times: sources().map(|(records, row)| records.times[row]).collect(),
        watermarks: sources().map(|(records, row)| records.watermarks[row]).collect(),
    };
    let routed = rows.iter().map(|row| (&pieces[row.piece as usize].routes, row.row as usize));
    let routes = Routes::of_gathered(&edges[first.edge], &records.table, routed);
    Run { edge: first.edge, records, orders: rows.iter().map(|row| row.order).collect(), routes }
}
