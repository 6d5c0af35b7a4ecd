//! Reading state as JSON.

use weir_records::{Field, Scalar, ValueType};
use weir_state::{Backend, Scope, StateId, StateKind, StateSpec, Store, Task};

#[test]
fn any_bytes_are_shown_as_json() {
    use Scalar::{Bool, Bytes, Decimal, Float, Int, Json, Text, Timestamp};
    let (scalars, mut random) =
        ([Bool, Int, Float, Decimal, Text, Bytes, Timestamp, Json], fastrand::Rng::with_seed(3));
    let mut decoded = 0;
    for _ in 0..5000 {
        let mut field = |name| Field { optional: random.bool(), ..Field::required(name, scalars[random.usize(..8)]) };
        let (first, second) = (field("\"a"), field("b"));
        let value = if first.optional { ValueType::Scalar(second.scalar) } else { ValueType::Row(vec![first, second]) };
        let key = random.choice([Bool, Int, Text, Bytes, Timestamp]);
        let spec = StateSpec { key, ..StateSpec::new("map", StateKind::Map, value) };
        let mut bytes = || {
            let length = random.choice([0, 1, 2, 3, 8, 9, 10]).unwrap();
            (0..length).map(|_| random.choice(*b"\0\0\x01\x01\x02\"1[\x80\xff").unwrap()).collect::<Vec<_>>()
        };

        let mut store = Store::open(vec![spec], &Backend::heap(None), Task::ONLY).unwrap();
        let slot = store.open_slots([Scope::Key(b"k")]).unwrap()[0];
        store.map_put(StateId(0), slot, &bytes(), &bytes()).unwrap();
        store.commit().unwrap();
        let json = store.content(StateId(0), Scope::Key(b"k"), 1000).unwrap().unwrap().json;
        assert!(serde_json::from_str::<serde_json::Value>(&json).is_ok(), "{json}");
        decoded += usize::from(!json.contains("undecodable"));
    }
    assert!((500..4500).contains(&decoded), "{decoded}");
}
