use weir_records::{Field, Message, Messages, Scalar, Timestamp};

use crate::encode_again;

/// Decodes messages that are each a key and a value.
fn decode(fields: &[Field], parts: &[[Option<&[u8]>; 2]]) -> Vec<String> {
    let mut messages = Messages::default();
    for (offset, &[key, value]) in (7..).zip(parts) {
        // As a field, this time would be refused for looking like seconds.
        messages.push(Message { offset, time: Some(Timestamp(1_000_000_000)), key, value });
    }
    encode_again(fields, |decoder| decoder.decode_messages(&messages))
}

#[test]
fn each_message_is_one_record_wherever_its_line_breaks_are() {
    let values = ["{\n\"n\":1\n}", "{\n\"n\":2\n}", "{", "\"n\":3\n}", "{\"n\":4}\n", "{\"n\":5}\n{\"n\":6}", ""];
    let found = decode(&[Field::required("n", Scalar::Int)], &values.map(|value| [None, Some(value.as_bytes())]));
    let good: Vec<_> = found.iter().map(|row| row.strip_prefix("{\"n\":")).collect();
    assert_eq!(good, [Some("1}"), Some("2}"), None, None, Some("4}"), None, None]);
}

#[test]
fn the_envelope_gives_fields_that_the_value_cannot_forge() {
    let fields = [
        Field { optional: true, ..Field::required("@key", Scalar::Text) },
        Field::required("@time", Scalar::Timestamp),
        Field::required("@offset", Scalar::Int),
        Field::required("@tombstone", Scalar::Bool),
    ];
    let found = decode(&fields, &[[None, Some(br#"{"@key":"x","@offset":0}"#)], [Some(b"k"), None]]);
    assert_eq!(
        found,
        [
            r#"{"@key":null,"@time":"1970-01-12T13:46:40Z","@offset":7,"@tombstone":false}"#,
            r#"{"@key":"k","@time":"1970-01-12T13:46:40Z","@offset":8,"@tombstone":true}"#,
        ]
    );
}

#[test]
fn a_binary_key_is_bytes_and_never_text() {
    let message = [[Some(&b"\xff\x00"[..]), Some(b"{}")]];
    assert_eq!(decode(&[Field::required("@key", Scalar::Bytes)], &message), [r#"{"@key":"/wA="}"#]);
    assert!(decode(&[Field::required("@key", Scalar::Text)], &message)[0].contains("key is not UTF-8"));
}

#[test]
fn a_message_that_is_too_long_spoils_no_other() {
    let found = decode(&[], &[[None, Some(&vec![b' '; 17 << 20])], [None, Some(b"{}")]]);
    assert_eq!(found, ["the message is longer than 16 MiB", "{}"]);
}
