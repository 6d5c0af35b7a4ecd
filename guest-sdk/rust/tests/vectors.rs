//! The SDK's encodings against `wit/vectors.json`. All else is tested in the host, with real components.

use serde_json::Value as Vector;
use weir_sdk::plumbing::Column;
use weir_sdk::{Decimal, Json, MapKey, Row, Timestamp, Value};

fn vectors() -> Vector {
    serde_json::from_str(include_str!("../../../wit/vectors.json")).unwrap()
}

fn bytes(hex: &Vector) -> Vec<u8> {
    hex.as_str()
        .unwrap()
        .as_bytes()
        .chunks(2)
        .map(|pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap())
        .collect()
}

fn check<T: Value + PartialEq + std::fmt::Debug>(value: T, expected: &Vector) {
    let mut encoded = Vec::new();
    value.encode(&mut encoded).unwrap();
    assert_eq!(encoded, bytes(expected), "{value:?}");
    assert_eq!(T::decode(&encoded).unwrap(), value);
}

#[derive(Row, Debug, PartialEq)]
struct Example {
    count: i64,
    name: Option<String>,
    ratio: Option<f64>,
}

fn examples() -> [Example; 2] {
    [Example { count: 1, name: Some("ab".into()), ratio: None }, Example { count: 258, name: None, ratio: Some(1.5) }]
}

#[test]
fn scalars_have_the_documented_bytes() {
    let vectors = vectors();
    let expected = |position: usize| &vectors["scalars"][position]["bytes"];
    check(true, expected(0));
    check(-2_i32, expected(1));
    check((1_i64 << 53) + 1, expected(2));
    check(1.5, expected(3));
    check(Decimal::new(-25, 2), expected(4));
    check("né".to_owned(), expected(5));
    check(vec![0_u8, 255], expected(6));
    check(Timestamp(1500), expected(7));
    check(Json(vec![1]), expected(8));
}

#[test]
fn map_keys_have_the_documented_bytes() {
    let found = [
        i64::with_key_bytes(&-1, <[u8]>::to_vec),
        i64::with_key_bytes(&1, <[u8]>::to_vec),
        String::with_key_bytes("né", <[u8]>::to_vec),
    ];
    assert_eq!(found, [0, 1, 2].map(|position| bytes(&vectors()["map-keys"][position]["bytes"])));
}

#[test]
fn stored_rows_have_the_documented_bytes() {
    for (position, row) in examples().into_iter().enumerate() {
        check(row, &vectors()["table"]["stored-rows"][position]);
    }
}

#[test]
fn rows_are_read_from_and_written_to_the_documented_columns() {
    let column = |vector: &Vector| Column {
        present: bytes(&vector["present"]),
        ends: bytes(&vector["ends"]),
        data: bytes(&vector["data"]),
    };
    let expected: Vec<_> = vectors()["table"]["columns"].as_array().unwrap().iter().map(column).collect();
    let mut written = vec![Column { present: Vec::new(), ends: Vec::new(), data: Vec::new() }; 3];
    for (position, row) in examples().iter().enumerate() {
        assert_eq!(Example::read(&expected, position).unwrap(), *row);
        row.write(&mut written).unwrap();
    }
    assert_eq!(format!("{written:?}"), format!("{expected:?}"));
}

#[test]
fn text_of_any_length_survives_a_stored_row() {
    for length in (0..300).chain([20_000]) {
        let row = || Example { count: 0, name: Some(('a'..='z').cycle().take(length).collect()), ratio: Some(0.5) };
        let mut encoded = Vec::new();
        row().encode(&mut encoded).unwrap();
        assert_eq!(Example::decode(&encoded).unwrap(), row());
    }
}

#[test]
fn a_value_that_does_not_fit_its_type_is_an_error() {
    assert!(u32::decode(&(-1_i64).to_le_bytes()).is_err());
    assert!(u64::MAX.encode(&mut Vec::new()).is_err());
    assert!(Example::decode(&[1, 0, 0]).is_err());
}
