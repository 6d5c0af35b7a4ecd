use weir_records::Scalar::{Bool, Float, Int, Json, Text, Timestamp};
use weir_records::{CsvEncoder, Decoder, Field, Projection, TimeParser};

use crate::{round_trip, split_header};

fn decode(fields: &[Field], file: &str) -> Vec<String> {
    let (format, records) = split_header(file);
    round_trip(&format, fields, records)
}

#[test]
fn quotes_hold_delimiters_quotes_and_line_breaks() {
    let file = "name,n\r\n\"a,\"\"b\"\"\nc\",1\r\n5\" disk,2\r\n";
    let expected = [r#"{"name":"a,\"b\"\nc","n":1}"#, r#"{"name":"5\" disk","n":2}"#];
    assert_eq!(decode(&[Field::required("name", Text), Field::required("n", Int)], file), expected);
}

#[test]
fn semicolons_tabs_and_retyped_headers_read_the_same() {
    let fields = [Field::required("unit_price", Int), Field::required("ok", Bool)];
    for file in ["unit_price,ok\n3,true", "Unit Price;OK\n3;TRUE\n;\n", "ok\t unit_price \n1\t 3\n\n"] {
        assert_eq!(decode(&fields, file), [r#"{"unit_price":3,"ok":true}"#], "{file}");
    }
}

#[test]
fn na_is_an_absent_number_but_stays_text() {
    let fields = [Field::optional("t", Float), Field::optional("country", Text)];
    assert_eq!(
        decode(&fields, "t,country\nNA,NA\n1,\n"),
        [r#"{"t":null,"country":"NA"}"#, r#"{"t":1.0,"country":null}"#]
    );
    assert_eq!(decode(&[Field::required("t", Float)], "t\nNA"), ["field `t`: the value is missing (found \"NA\")"]);
}

#[test]
fn a_malformed_record_says_what_is_wrong() {
    let expected = [
        "malformed CSV: 3 cells, but the header has 2",
        "malformed CSV: text follows a closing quote; write a quote inside a cell as \"\"",
        "{\"a\":4}",
        "malformed CSV: a quote is never closed",
        "{\"a\":6}",
    ];
    assert_eq!(decode(&[Field::required("a", Int)], "a,b\n1,2,3\n1,\"x\"y\n4,z\n5,\"open\n6,z"), expected);
}

#[test]
fn a_header_without_a_needed_column_fails_as_a_whole() {
    let mut projection = Projection::default();
    projection.key("account");
    let decoder = Decoder::new(projection, TimeParser::default());
    let problem = |file| {
        let (format, records) = split_header(file);
        decoder.decode(&format, records).unwrap_err()
    };
    assert_eq!(problem("acount,amount\n1,2"), "the CSV header has no column `account`; it has: acount, amount");
    assert!(problem("account,account\n1,2").contains("does not say which column is `account`"));
}

#[test]
fn the_payload_is_an_object_of_the_cells() {
    assert_eq!(decode(&[Field::required("", Json)], "a,b\n1,\"x\"\"\""), [r#"{"a":"1","b":"x\""}"#]);
}

#[test]
fn a_file_cut_at_any_byte_gives_the_same_records() {
    let file = "a,b\n1,\"x\ny\"\n2,z\"\n3,\"\"\"\n\"\"\"\n4,\"\"\n";
    let fields = [Field::required("a", Int), Field::required("b", Text)];
    let (format, records) = split_header(file);
    let whole = decode(&fields, file);
    assert_eq!(whole.len(), 4);
    for available in 0..records.len() {
        let (first, rest) = records.split_at(format.whole_records(&records[..available]));
        assert_eq!([round_trip(&format, &fields, first), round_trip(&format, &fields, rest)].concat(), whole);
    }
}

#[test]
fn spaces_around_a_cell_are_kept_only_within_quotes() {
    let fields = [Field::required("a", Text), Field::required("b", Text)];
    assert_eq!(decode(&fields, "a, b\n x y , \" 1,\n2 \" \n"), [r#"{"a":"x y","b":" 1,\n2 "}"#]);
}

#[test]
fn a_number_that_looks_like_a_date_is_not_taken_for_milliseconds() {
    let found = decode(&[Field::required("t", Timestamp)], "t\n45413.5\n20240501\n20240501120000\n1970-01-01 00:00:45");
    for (found, format) in found.iter().zip(["\"excel\"", "\"%Y%m%d\"", "\"%Y%m%d%H%M%S\"", "00:00:45Z"]) {
        assert!(found.contains(format), "{found}");
    }
}

#[test]
fn values_of_every_type_are_written_as_they_are_read() {
    let file = "n,x,ok,t,j\n-5,-1.5,true,2024-05-01T00:00:00Z,\"{\"\"a\"\":1}\"\n,,,,\"\"\"\"\"\"\n";
    let types = [("n", Int), ("x", Float), ("ok", Bool), ("t", Timestamp), ("j", Json)];
    let fields = types.map(|(name, scalar)| Field::optional(name, scalar));
    let mut projection = Projection::default();
    for field in &fields {
        projection.field(field);
    }
    let (format, records) = split_header(file);
    let table = Decoder::new(projection, TimeParser::default()).decode(&format, records).unwrap().table;
    let encoder = CsvEncoder::new(&fields).unwrap();
    let mut written = encoder.header().to_vec();
    encoder.encode(&table, &mut written);
    assert_eq!(String::from_utf8(written).unwrap(), file);
}

#[test]
fn what_libraries_write_for_no_value_is_absent() {
    let fields = [Field::optional("x", Float), Field::optional("n", Int)];
    assert_eq!(decode(&fields, "x,n\n-nan,NaN\nNone,<NA>\n\\N,NULL"), [r#"{"x":null,"n":null}"#; 3]);
}

#[test]
fn a_key_that_a_spreadsheet_has_rounded_is_bad() {
    let mut projection = Projection::default();
    projection.key("card");
    let (format, records) = split_header("card\n1.23457E+15\n1.5E+03\n1234567890123456");
    let bad = Decoder::new(projection, TimeParser::default()).decode(&format, records).unwrap().bad;
    assert!(matches!(&bad[..], [only] if only.row == 0 && only.cause.contains("has rounded")), "{bad:?}");
}
