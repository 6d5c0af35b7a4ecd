//! What each input of the guest does, as calls on the store.

use std::hint::black_box;

use weir_state::{Result, Slot, StateId, Store, TimeDomain, Timer, packed};

/// How many a list or a map holds, as in the guest.
pub const ITEMS: u64 = 8;

const ONE: [u8; 8] = 1_u64.to_le_bytes();
const MAP_KEY: [u8; 8] = 3_u64.to_be_bytes();

/// An operation on one slot's state. The buffer is empty, and there to be read into.
pub type Call = fn(&mut Store, StateId, Slot, &mut Vec<u8>) -> Result<()>;

/// The call that does what the guest's input `STATE_VERB` does.
pub fn call(state: &str, verb: &str) -> Call {
    match (state, verb) {
        ("map" | "broadcast", "get") => |store, state, slot, _| store.map_get(state, slot, &MAP_KEY).map(found),
        (_, "get") => |store, state, slot, _| {
            found(store.value_get(state, slot));
            Ok(())
        },
        (_, "set") => |store, state, slot, _| {
            store.value_set(state, slot, &ONE);
            Ok(())
        },
        // Folding is the guest's work. The store sees a read and a write.
        (_, "add") => |store, state, slot, _| {
            let so_far = store.value_get(state, slot).map_or(0, |sum| u64::from_le_bytes(sum.try_into().unwrap()));
            store.value_set(state, slot, &(so_far + 1).to_le_bytes());
            Ok(())
        },
        (_, "clear") => |store, state, slot, _| {
            store.clear(state, slot);
            Ok(())
        },
        (_, "append") => |store, state, slot, _| store.list_append(state, slot, &ONE),
        (_, "read") => |store, state, slot, buffer| {
            store.list_read(state, slot, 0, buffer)?;
            assert_eq!(packed::items(buffer).count() as u64, ITEMS);
            Ok(())
        },
        (_, "replace") => |store, state, slot, _| {
            store.clear(state, slot);
            (0..ITEMS).try_for_each(|element| store.list_append(state, slot, &element.to_le_bytes()))
        },
        (_, "put") => |store, state, slot, _| store.map_put(state, slot, &MAP_KEY, &ONE),
        (_, "remove") => |store, state, slot, _| store.map_remove(state, slot, &MAP_KEY),
        (_, "iterate") => |store, state, slot, buffer| {
            store.map_read(state, slot, None, buffer)?;
            assert_eq!(packed::pairs(buffer).count() as u64, ITEMS);
            Ok(())
        },
        (_, "fill") => {
            |store, state, slot, _| (0..ITEMS).try_for_each(|key| store.map_put(state, slot, &key.to_be_bytes(), &ONE))
        }
        (_, "register") => |store, _, slot, _| store.register_timer(TimeDomain::Event, slot, next_timer(store)),
        (_, "delete") => |store, _, slot, _| store.delete_timer(TimeDomain::Event, slot, next_timer(store)),
        _ => panic!("there is no operation {state}_{verb}"),
    }
}

fn found(value: Option<Vec<u8>>) {
    black_box(value).expect("a value is stored");
}

fn next_timer(store: &Store) -> Timer {
    Timer::at(store.clocks().watermark.plus(1))
}
