use serde_json::{Value, json};
use weir_records::Scalar::{Bool, Decimal, Float, Int, Json, Text};
use weir_records::{Decoder, Field, Format, Projection, TimeParser, key_column};

use crate::{round_trip, split_header};

fn decode(fields: &[Field], lines: &str) -> Vec<String> {
    round_trip(&Format::JsonLines, fields, lines.as_bytes())
}

fn keys(format: &Format, paths: &[&str], chunk: &[u8]) -> Vec<String> {
    let mut projection = Projection::default();
    let positions: Vec<_> = paths.iter().map(|path| projection.key(path)).collect();
    let decoded = Decoder::new(projection, TimeParser::default()).decode(format, chunk).unwrap();
    let parts: Vec<_> = positions.iter().map(|&column| &decoded.table.columns()[column]).collect();
    let keys = key_column(&parts);
    let key = |row: usize| match decoded.bad.iter().find(|bad| bad.row as usize == row) {
        Some(bad) => bad.to_string(),
        None => String::from_utf8(keys.value(row).to_vec()).unwrap(),
    };
    (0..keys.rows()).map(key).collect()
}

#[test]
fn a_key_is_its_decoded_text_in_any_format() {
    let lines = b"{\"k\":42}\n{\"k\":\"42\"}\n{\"k\":\"\\u0041\"}\n{\"k\":\"A\"}\n";
    assert_eq!(keys(&Format::JsonLines, &["k"], lines), ["42", "42", "A", "A"]);
    let (csv, records) = split_header("k\n42\n\"42\"\nNA\n");
    assert_eq!(keys(&csv, &["k"], records), ["42", "42", "NA"]);
}

#[test]
fn several_fields_make_an_unambiguous_key() {
    let lines = br#"{"a":"x,y","b":"z"}
{"a":"x","b":"y,z"}
{"a":"x\",\"y","b":1}"#;
    assert_eq!(
        keys(&Format::JsonLines, &["a", "b"], lines),
        [r#"["x,y","z"]"#, r#"["x","y,z"]"#, r#"["x\",\"y","1"]"#]
    );
}

#[test]
fn a_record_without_its_key_is_bad() {
    let long = format!("{{}}\n{{\"k\":null}}\n{{\"k\":[1]}}\n{{\"k\":\"{}\"}}", "x".repeat(Decoder::MAX_KEY_BYTES + 1));
    let found = keys(&Format::JsonLines, &["k"], long.as_bytes());
    assert_eq!(found[0], "field `k`: the key is missing");
    assert_eq!(found[1], "field `k`: the key is missing (found null)");
    assert_eq!(found[2], "field `k`: expected text or a number, found [1]");
    assert!(found[3].starts_with("field `k`: expected a key of at most 64 KiB"));
    let (csv, records) = split_header("k,v\n,1\n");
    assert_eq!(keys(&csv, &["k"], records), ["field `k`: the key is missing (found \"\")"]);
}

#[test]
fn nested_and_flattened_paths_are_both_found() {
    let fields = [Field::optional("user.id", Int)];
    let lines = "{\"user\":{\"id\":1}}\n{\"user.id\":2}\n{\"user\":null}\n{\"user\":{\"id\":3}}\n{\"id\":4}";
    let ids = ["1", "2", "null", "3", "null"].map(|id| format!("{{\"user.id\":{id}}}"));
    assert_eq!(decode(&fields, lines), ids);
}

#[test]
fn numbers_keep_every_digit() {
    let fields = [Field::required("i", Int), Field::required("d", Decimal)];
    let lines = "{\"i\":-9223372036854775808,\"d\":0.10000000000000000001}\n{\"i\":\"7.00\",\"d\":\"+.50\"}";
    let expected = [r#"{"i":-9223372036854775808,"d":0.10000000000000000001}"#, r#"{"i":7,"d":0.50}"#];
    assert_eq!(decode(&fields, lines), expected);
}

#[test]
fn a_wrong_value_names_its_field_and_spoils_no_other_record() {
    let lines = "{\"n\":1}\n{\"n\":1.5}\n{\"n\":\"x\\u001b\"}\n{\"n\":9223372036854775808}\n\n{\"n\":\n[1]\n{\"n\":2}";
    let expected = [
        "{\"n\":1}",
        "field `n`: expected a 64-bit whole number, found 1.5",
        "field `n`: expected a 64-bit whole number, found \"x\\u{1b}\"",
        "field `n`: expected a 64-bit whole number, found 9223372036854775808",
        "malformed JSON at column 5: EOF while parsing a value",
        "expected a JSON object on each line, found [1]",
        "{\"n\":2}",
    ];
    assert_eq!(decode(&[Field::required("n", Int)], lines), expected);
}

#[test]
fn one_bad_byte_spoils_one_record() {
    let found = round_trip(
        &Format::JsonLines,
        &[Field::required("n", Int)],
        b"{\"n\":1,\"x\":\"a\"}\n{\"n\":2,\"x\":\"\xff\"}\n{\"n\":3,\"x\":\"b\"}\n",
    );
    assert_eq!(found, ["{\"n\":1}", "byte 13 (0xff) is not UTF-8; save it as UTF-8", "{\"n\":3}"]);
}

#[test]
fn the_payload_is_the_line_as_it_was_read() {
    assert_eq!(decode(&[Field::required("", Text)], "{ \"a\": 1 }\r\n{}"), ["{ \"a\": 1 }", "{}"]);
}

#[test]
fn floats_that_json_cannot_hold_are_written_as_text_and_read_back() {
    let lines = "{\"f\":\"NaN\"}\n{\"f\":\"-inf\"}\n{\"f\":3}";
    assert_eq!(decode(&[Field::required("f", Float)], lines), ["{\"f\":\"NaN\"}", "{\"f\":\"-inf\"}", "{\"f\":3.0}"]);
}

fn random_value(random: &mut fastrand::Rng) -> Value {
    match random.u8(..8) {
        5 => json!(format!("{}{}", "x".repeat(random.usize(..90)), random.choice(["", "\"y", "\ty"]).unwrap())),
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(random.i64(..) >> random.u32(..64)),
        3 => json!(f64::from(random.i32(..)) / 64.0),
        4 => json!([random.u8(..), { "x": "}\n" }]),
        _ => json!(
            (0..random.usize(..20))
                .map(|_| random.choice(['a', 'b', 'c', 'é', '"', '\\', '\n']).unwrap())
                .collect::<String>()
        ),
    }
}

/// An object whose members come and go and, in most seeds, change places.
fn random_object(random: &mut fastrand::Rng, shuffles: bool, members: &[(&str, String)]) -> String {
    let mut members: Vec<_> = members.iter().filter(|_| random.u8(..6) > 0).collect();
    if shuffles {
        random.shuffle(&mut members);
    }
    format!("{{{}}}", members.iter().map(|(key, value)| format!(r#""{key}":{value}"#)).collect::<Vec<_>>().join(","))
}

/// Lines like earlier ones take the fast path, which must accept and refuse exactly what a full parser does.
#[test]
fn any_line_decodes_as_an_independent_parser_reads_it() {
    let fields =
        [Field::optional("a", Json), Field::optional("in.a_rather_long_field_name", Json), Field::optional("z", Bool)];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |_| {
            let [a, b, c, d, e] = [(); 5].map(|()| random_value(&mut random).to_string());
            // The same key in both objects has the same text around it, and must not be taken for the other.
            let inner = random_object(&mut random, seed % 4 > 0, &[("a_rather_long_field_name", c), ("a", d)]);
            let b =
                if random.bool() { b } else { random_object(&mut random, false, &[("a", b), ("in", inner.clone())]) };
            let inner = if random.u8(..5) == 0 { e } else { inner };
            let mut line =
                random_object(&mut random, seed % 4 > 0, &[("a", a), ("skip", b), ("in", inner)]).into_bytes();
            let (at, byte) = (random.usize(..line.len()), *random.choice(b"\"\\{}[]:,0-e. \t\x01").unwrap());
            match random.u8(..if seed % 2 == 0 { 9 } else { 60 }) {
                0 => line[at] = byte,
                1 => line.insert(at, byte),
                2 => drop(line.remove(at)),
                _ => {}
            }
            line
        };
        let lines: Vec<_> = (0..300).map(line).collect();
        let decoded = round_trip(&Format::JsonLines, &fields, &lines.join(&b'\n'));
        assert_eq!(decoded.len(), lines.len());
        for (line, decoded) in lines.iter().zip(decoded) {
            let shown = String::from_utf8_lossy(line);
            match serde_json::from_slice::<Value>(line) {
                Ok(value) => {
                    let nested = &value["in"]["a_rather_long_field_name"];
                    let expected = json!({ "a": value["a"], "in.a_rather_long_field_name": nested, "z": null });
                    assert_eq!(serde_json::from_str::<Value>(&decoded).ok(), Some(expected), "{shown}");
                }
                Err(error) if error.to_string().contains("out of range") => {}
                Err(_) => assert!(!decoded.starts_with('{'), "{shown} was accepted"),
            }
        }
    }
}
