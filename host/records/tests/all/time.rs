use weir_records::TimeParser;

fn parse(format: Option<&str>, zone: &str, text: &str) -> String {
    let parser = TimeParser {
        format: format.map(|format| format.parse().unwrap()).unwrap_or_default(),
        zone: zone.parse().unwrap(),
    };
    parser.parse(text.as_bytes()).map_or_else(|expected| format!("expected {expected}"), |time| time.to_string())
}

#[test]
fn a_time_with_no_zone_is_in_the_inputs_zone() {
    assert_eq!(parse(None, "UTC", "2024-07-01 12:00:00"), "2024-07-01T12:00:00Z");
    assert_eq!(parse(None, "America/New_York", "2024-07-01T12:00"), "2024-07-01T16:00:00Z");
    assert_eq!(parse(None, "America/New_York", "2024-01-01"), "2024-01-01T05:00:00Z");
}

#[test]
fn a_time_with_an_offset_ignores_the_inputs_zone() {
    assert_eq!(parse(None, "Asia/Tokyo", "2024-07-01T12:00:00.250+02:00"), "2024-07-01T10:00:00.25Z");
    assert_eq!(parse(None, "Asia/Tokyo", "2024-07-01T12:00:00Z"), "2024-07-01T12:00:00Z");
}

#[test]
fn numbers_count_in_the_named_unit() {
    assert_eq!(parse(None, "UTC", "-1"), "1969-12-31T23:59:59.999Z");
    assert_eq!(parse(Some("s"), "UTC", "1700000000.001"), "2023-11-14T22:13:20.001Z");
    assert_eq!(parse(Some("ns"), "UTC", "1700000000001999999"), "2023-11-14T22:13:20.001Z");
    assert_eq!(parse(Some("ms"), "UTC", "1700000000"), "1970-01-20T16:13:20Z");
}

#[test]
fn an_ambiguous_time_is_not_guessed() {
    assert!(parse(None, "UTC", "1700000000").contains("looks like seconds"));
    assert!(parse(None, "UTC", "946684800").contains("looks like seconds"));
    assert!(parse(None, "UTC", "1700000000000000").contains("\"us\" or \"ns\""));
    assert!(parse(None, "UTC", "01/02/2024").contains("set `time-format`"));
    assert_eq!(parse(Some("%d/%m/%Y"), "Europe/Paris", "01/02/2024"), "2024-01-31T23:00:00Z");
}

#[test]
fn a_date_with_its_year_first_or_its_month_by_name_needs_no_format() {
    for text in ["2024/05/01", "2024.5.1", "1 May 2024", "01-MAY-2024", "May 1, 2024", "Wed, 01 May 2024"] {
        assert_eq!(parse(None, "UTC", text), "2024-05-01T00:00:00Z", "{text}");
    }
    for text in [
        "2024/09/01 17:30",
        "September 1, 2024 5:30 PM",
        "Sep 1, 2024, 5:30\u{202f}PM",
        "1 Sep 2024, 5:30:00 pm",
        "2024-09-01 15:30:00.000 UTC",
        "2024-09-01 10:30:00 -05:00",
        "01/Sep/2024:16:30:00 +0100",
        "Sun, 01 Sep 2024 15:30:00 GMT",
    ] {
        assert_eq!(parse(None, "Europe/Paris", text), "2024-09-01T15:30:00Z", "{text}");
    }
}

#[test]
fn no_day_century_or_zone_is_guessed() {
    for text in ["01/02/2024", "13/02/2024 10:00", "1.2.2024", "01/02/03", "01-02-03"] {
        assert!(parse(None, "UTC", text).contains("tells the day from the month"), "{text}");
    }
    for text in ["01-May-24", "2024-05-01 12:00 CST", "1 May 2024 13:00 PM"] {
        assert!(parse(None, "UTC", text).contains("set `time-format`"), "{text}");
    }
    assert!(parse(Some("%d/%m/%Y"), "UTC", "01/02/24").contains("matches `time-format`"));
}

#[test]
fn a_spreadsheets_days_are_on_the_wall_clock() {
    assert_eq!(parse(Some("excel"), "Europe/Paris", "45413.5"), "2024-05-01T10:00:00Z");
    assert_eq!(parse(Some("excel"), "UTC", "45413"), "2024-05-01T00:00:00Z");
}
