//! Large maps whose entries are sized alike, which are searched in a way of their own.

use std::collections::BTreeMap;

use fastrand::Rng;
use weir_state::{Ttl, packed};

use crate::{Kind, Lab, MAP, map_of, with_key};

const KEYS: u32 = 6000;

/// Keys in rising, falling and random order.
fn orders() -> [Vec<u32>; 3] {
    let mut shuffled: Vec<_> = (0..KEYS).collect();
    Rng::with_seed(1).shuffle(&mut shuffled);
    [(0..KEYS).collect(), (0..KEYS).rev().collect(), shuffled]
}

#[test]
fn every_key_is_found_and_every_gap_leads_to_the_next() {
    for (prefix, ttl) in [("", None), ("a long shared prefix", None), ("word", Some(Ttl::of_millis(1000)))] {
        let key = |number: u32| [prefix.as_bytes(), &number.to_be_bytes()].concat();
        // A few entries are as long as the others, but for a longer key and a shorter value.
        let entry =
            |n: u32| if n % 97 == 5 { ([key(2 * n), vec![1]].concat(), vec![]) } else { (key(2 * n), vec![n as u8]) };
        for order in orders() {
            let lab = Lab::new();
            let model: BTreeMap<_, _> = order.iter().copied().map(entry).collect();
            with_key(&mut lab.open(Kind::Heap, ttl), "k", |store, slot| {
                for (key, value) in order.into_iter().map(entry) {
                    store.map_put(MAP, slot, &key, &value).unwrap();
                }
                assert!(map_of(store, MAP, slot).into_iter().eq(model.clone()));
                for key in (0..2 * KEYS).map(key) {
                    assert_eq!(store.map_get(MAP, slot, &key).unwrap().as_ref(), model.get(&key));
                    let mut page = Vec::new();
                    store.map_read(MAP, slot, Some(&key), &mut page).unwrap();
                    let next = model.range(key.clone()..).map(|entry| &entry.0[..]).find(|next| **next != *key);
                    assert_eq!(packed::items(&page).next(), next);
                }
            });
        }
    }
}

#[test]
fn rising_keys_fill_their_pages_and_no_order_leaves_them_under_half_full() {
    let pages = orders().map(|order| {
        let lab = Lab::new();
        let mut store = lab.open(Kind::Heap, None);
        with_key(&mut store, "k", |store, slot| {
            order.iter().for_each(|number| store.map_put(MAP, slot, &number.to_be_bytes(), b"four").unwrap());
        });
        store.rows_in_memory()
    });
    let full_pages = KEYS as usize * 10 / 1024;
    assert!(pages[0] < full_pages * 9 / 8 && pages.iter().all(|&pages| pages < full_pages * 9 / 4), "{pages:?}");
}
