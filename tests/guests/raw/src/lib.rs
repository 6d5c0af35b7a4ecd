//! An operator written from the WIT alone, on the plain tier, with WASI imports. It misuses them when told to.
#![cfg(target_arch = "wasm32")]

wit_bindgen::generate!({ path: ["../../../wit", "wit"], world: "weir:raw-test/raw", generate_all });

use exports::weir::operator::handler::Guest;
use wasi::sockets::network::IpAddressFamily;
use weir::operator::types::*;
use weir::operator::{bulk, call, output, state, timers};

const VALUE: u32 = 0;
const LIST: u32 = 1;
const MAP: u32 = 2;

struct Raw;

fn word(bytes: &[u8], position: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[position])
}

fn text(column: &Column, row: usize) -> &[u8] {
    &column.data[if row == 0 { 0 } else { word(&column.ends, row - 1) as usize }..word(&column.ends, row) as usize]
}

fn text_column(text: &[u8]) -> Column {
    Column { present: Vec::new(), ends: (text.len() as u32).to_le_bytes().to_vec(), data: text.to_vec() }
}

fn say(row: usize, key: &[u8], answer: &[u8]) {
    output::emit(
        0,
        &Table { rows: 1, columns: vec![text_column(key), text_column(answer)] },
        &(row as u32).to_le_bytes(),
    );
}

/// Uses every plain call, and says what it read.
fn exercise(slot: u32, item: &[u8]) -> String {
    let before = state::value_get(VALUE, slot);
    state::value_set(VALUE, slot, item);
    state::list_append(LIST, slot, item);
    state::map_put(MAP, slot, item, b"!");
    state::map_remove(MAP, slot, b"a");
    timers::register(TimeDomain::Event, slot, 5);
    timers::register(TimeDomain::Event, slot, 6);
    timers::delete(TimeDomain::Event, slot, 5);
    let (list, map) = (state::list_read(LIST, slot, 0).elements, state::map_read(MAP, slot, None));
    let found = state::map_get(MAP, slot, item).is_some();
    format!("{} {} {} {found}", before.unwrap_or_default().escape_ascii(), list.escape_ascii(), map.escape_ascii())
}

/// Bytes that look enough like a change list to get past its first checks.
fn garbage(mut seed: u64) -> Vec<u8> {
    let mut next = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((seed >> 33) % below) as u8
    };
    let mut bytes = Vec::new();
    for _ in 0..=next(4) {
        bytes.extend([next(10), 0, next(4), 0, next(2), 0, 0, 0]);
        for _ in 0..next(3) * next(5) {
            bytes.push([0, 1, 2, 0x80, 0xff][usize::from(next(5))]);
        }
    }
    bytes
}

impl Guest for Raw {
    fn describe() -> Descriptor {
        let field = |name: &str, optional| Field { name: name.into(), type_: Scalar::Text, optional };
        let bytes = || ValueType::Scalar(Scalar::Bytes);
        let kinds = [
            ("value", StateKind::Value(bytes())),
            ("list", StateKind::List(bytes())),
            ("map", StateKind::Map(MapType { key: Scalar::Bytes, value: bytes() })),
        ];
        Descriptor {
            inputs: vec![InputDescriptor {
                name: "commands".into(),
                fields: vec![field("op", false), field("text", true)],
                broadcast: false,
            }],
            outputs: vec![OutputDescriptor {
                name: "answers".into(),
                fields: vec![field("key", false), field("answer", false)],
            }],
            states: kinds.map(|(name, kind)| StateDescriptor { name: name.into(), kind, ttl: None }).into(),
            windowed: false,
        }
    }

    fn process(_: u32, records: Table, slots: Vec<u8>) -> Result<(), Failure> {
        let keys = call::keys();
        for row in 0..records.rows as usize {
            let (slot, argument) = (word(&slots, row), text(&records.columns[1], row));
            let number = || str::from_utf8(argument).unwrap().parse::<u64>().unwrap();
            let reply = |answer: &[u8]| say(row, text(&keys, slot as usize), answer);
            match text(&records.columns[0], row) {
                b"exercise" => reply(exercise(slot, argument).as_bytes()),
                b"look-around" => {
                    let (variables, arguments) =
                        (wasi::cli::environment::get_environment(), wasi::cli::environment::get_arguments());
                    let folders = wasi::filesystem::preopens::get_directories();
                    let socket = wasi::sockets::tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4);
                    reply(
                        format!("{variables:?} {arguments:?} {} folders, socket: {}", folders.len(), socket.is_ok())
                            .as_bytes(),
                    );
                }
                b"print" => wasi::cli::stdout::get_stdout().blocking_write_and_flush(argument).unwrap(),
                b"sleep" => wasi::clocks::monotonic_clock::subscribe_duration(number() * 1_000_000).block(),
                b"doze" => loop {
                    wasi::clocks::monotonic_clock::subscribe_duration(1).block();
                },
                b"bad-slot" => state::value_set(VALUE, keys.ends.len() as u32, b""),
                b"bad-state" => state::clear(9, slot),
                b"bad-kind" => state::list_append(VALUE, slot, b""),
                b"bad-text" => reply(b"\xff"),
                b"bad-origin" => say(records.rows as usize, b"", b""),
                b"bad-rows" => output::emit(0, &Table { rows: u32::MAX, columns: Vec::new() }, &[]),
                _ => bulk::apply(&garbage(number())),
            }
        }
        Ok(())
    }

    fn on_timers(_: TimeDomain, rows: u32) -> Result<(), Failure> {
        let (keys, times) = (call::keys(), call::times());
        for row in 0..rows as usize {
            state::clear(VALUE, row as u32);
            let time = i64::from_le_bytes(times.as_chunks().0[row]);
            say(row, text(&keys, row), format!("timer {time} {}", state::is_empty(VALUE, row as u32)).as_bytes());
        }
        Ok(())
    }

    fn on_windows(_: u32) -> Result<(), Failure> {
        Ok(())
    }

    fn merge(_: u32, target: Vec<u8>, _: Vec<u8>) -> Result<Vec<u8>, Failure> {
        Ok(target)
    }

    fn check(_: u32, _: Vec<u8>) -> Result<(), Failure> {
        Ok(())
    }

    fn on_keys(_: u32, _: Table, _: u32) -> Result<(), Failure> {
        Ok(())
    }

    fn on_restore() -> Result<(), Failure> {
        Ok(())
    }

    fn on_finish() -> Result<(), Failure> {
        Ok(())
    }
}

export!(Raw);
