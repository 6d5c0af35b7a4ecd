use weir_records::DecimalMark::{self, Comma, Point};
use weir_records::Scalar::{self, Decimal, Float, Int, Timestamp};
use weir_records::{Decoder, Field, Format, Projection, TimeParser};

use crate::split_header;

fn decode(scalar: Scalar, mark: Option<DecimalMark>, format: &Format, record: &[u8]) -> String {
    let mut projection = Projection::default();
    projection.field(&Field::required("n", scalar));
    let decoder = Decoder::new(projection, TimeParser::default()).with_decimal_mark(mark);
    let decoded = decoder.decode(format, record).unwrap();
    decoded.bad.first().map_or_else(|| decoded.table.columns()[0].json(0), |bad| bad.cause.clone())
}

fn cell(scalar: Scalar, mark: Option<DecimalMark>, delimiter: char, text: &str) -> String {
    let file = format!("n{delimiter}other\n\"{text}\"{delimiter}x");
    let (format, record) = split_header(&file);
    decode(scalar, mark, &format, record)
}

#[test]
fn a_number_that_reads_one_way_needs_no_option() {
    for text in ["-1,234.5", "−1 234.5", "(1'234.5)", "1234.5-", "-1.2345E+03"] {
        assert_eq!(cell(Float, None, ',', text), "-1234.5", "{text}");
    }
    for text in ["1234,50", "1.234,50", "1\u{a0}234,50", "1234.50", "1,234.50"] {
        assert_eq!(cell(Decimal, None, ';', text), "1234.50", "{text}");
    }
    for text in ["1,200,000", "1.2E+06", "12e5", "1200000.00", "+01200000"] {
        assert_eq!(cell(Int, None, ',', text), "1200000", "{text}");
    }
}

#[test]
fn a_number_that_reads_two_ways_needs_the_mark() {
    for (delimiter, text) in [(',', "1,300"), (',', "1,5"), ('\t', "1.300,5"), (';', "1,300"), (';', "1.300")] {
        assert!(cell(Float, None, delimiter, text).contains("set `decimal`"), "{text}");
    }
    assert_eq!(cell(Float, None, ',', "1.300"), "1.3");
    assert_eq!(cell(Float, None, ';', "0,125"), "0.125");
    assert_eq!([Point, Comma].map(|mark| cell(Float, Some(mark), ';', "1.300")), ["1.3", "1300.0"]);
    assert_eq!([Point, Comma].map(|mark| cell(Float, Some(mark), ',', "1,300")), ["1300.0", "1.3"]);
    assert!(cell(Float, Some(Comma), ';', "1.5").contains("a decimal comma"));
}

#[test]
fn the_mark_applies_to_json_strings_and_not_to_json_numbers() {
    assert_eq!(decode(Float, Some(Comma), &Format::JsonLines, br#"{"n":1.300}"#), "1.3");
    assert_eq!(decode(Float, Some(Comma), &Format::JsonLines, br#"{"n":"1.300"}"#), "1300.0");
}

#[test]
fn what_is_no_whole_number_or_has_been_rounded_is_refused() {
    for text in
        ["1.5", "1.300", "1e-1", "1.23457E+11", "1e19", "1,23,4", "--1", "(-1)", "1 2", "$1", "-", ".-1e2", "1.é"]
    {
        assert!(cell(Int, None, ',', text).starts_with("expected a 64-bit whole number"), "{text}");
    }
}

#[test]
fn a_whole_number_may_be_in_thousands() {
    for delimiter in [',', '\t'] {
        assert!(cell(Int, None, delimiter, "12.000").contains("set `decimal`"));
        assert_eq!([Point, Comma].map(|mark| cell(Int, Some(mark), delimiter, "12.000")), ["12", "12000"]);
        assert_eq!(["0.000", "1200.000"].map(|text| cell(Int, None, delimiter, text)), ["0", "1200"]);
    }
    assert_eq!(decode(Int, None, &Format::JsonLines, br#"{"n":12.000}"#), "12");
}

#[test]
fn a_time_is_spelt_like_any_number_but_never_rounded() {
    for (delimiter, text) in [(',', "1,700,000,000,000"), (';', "1700000000000,0"), (',', "1.700000000000E+12")] {
        assert!(cell(Timestamp, None, delimiter, text).contains("2023-11-14T22:13:20Z"), "{text}");
    }
    for (delimiter, text) in [(',', "1.70001E+12"), (';', "1,70001E+12")] {
        assert!(cell(Timestamp, None, delimiter, text).contains("has rounded"), "{text}");
    }
}

#[test]
fn a_date_in_json_is_not_taken_for_milliseconds() {
    let time = |value| decode(Timestamp, None, &Format::JsonLines, format!("{{\"n\":{value}}}").as_bytes());
    for value in ["\"20240501\"", "202405011200", "20240501120000"] {
        assert!(time(value).contains("looks like a date"), "{value}");
    }
    for value in ["45413", "20240501", "\"20249999\""] {
        assert!(time(value).contains("1970-01-01T"), "{value}");
    }
}

#[test]
fn whole_numbers_of_every_length_are_read_wherever_they_stand() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut text: String = (0..random.usize(1..=20)).map(|_| random.digit(10)).collect();
        if random.u8(..8) == 0 {
            text.insert(random.usize(1..=text.len()), random.choice(['/', ':', 'é', 'x']).unwrap());
        }
        let text = format!("{}{text}", if random.bool() { "-" } else { "" });
        let file = format!("before,n\n{},{text}", "9".repeat(random.usize(..20)));
        let (format, record) = split_header(&file);
        assert_eq!(decode(Int, None, &format, record).parse::<i64>().ok(), text.parse().ok(), "{file}");
    }
}
