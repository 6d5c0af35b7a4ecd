use serde_json::Value;
use weir_records::{Column, Decoder, Field, Format, JsonEncoder, Projection, Scalar, Table, TimeParser};

fn vectors() -> Value {
    serde_json::from_str(include_str!("../../../../wit/vectors.json")).unwrap()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn decode(fields: &[Field], lines: &str) -> Table {
    let mut projection = Projection::default();
    for field in fields {
        projection.field(field);
    }
    Decoder::new(projection, TimeParser::default()).decode(&Format::JsonLines, lines.as_bytes()).unwrap().table
}

#[test]
fn scalars_have_the_documented_bytes_and_json() {
    for vector in vectors()["scalars"].as_array().unwrap() {
        let fields = [Field::required("v", serde_json::from_value(vector["type"].clone()).unwrap())];
        let line = format!("{{\"v\":{}}}\n", vector["json"]);
        let (table, mut encoded) = (decode(&fields, &line), Vec::new());
        assert_eq!(hex(table.columns()[0].value(0)), vector["bytes"]);
        JsonEncoder::new(&fields).encode(&table, &mut encoded);
        assert_eq!(encoded, line.as_bytes());
    }
}

#[test]
fn columns_have_the_documented_layout() {
    let vector = &vectors()["table"];
    let fields: Vec<Field> = serde_json::from_value(vector["fields"].clone()).unwrap();
    let lines: String = vector["rows"].as_array().unwrap().iter().map(|row| format!("{row}\n")).collect();
    for (column, expected) in decode(&fields, &lines).columns().iter().zip(vector["columns"].as_array().unwrap()) {
        let buffers = column.clone().into_buffers().map(|buffer| hex(&buffer));
        assert_eq!(buffers, ["present", "ends", "data"].map(|name| expected[name].as_str().unwrap()));
    }
}

#[test]
fn any_buffers_are_refused_or_encode_as_json() {
    use Scalar::*;
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let scalar = random.choice([Bool, Int, Float, Decimal, Text, Bytes, Timestamp, Json]).unwrap();
        let (field, rows) = (Field { name: "v".into(), scalar, optional: random.bool() }, random.usize(..3));
        let length = scalar.width().filter(|_| random.u8(..4) > 0).map_or(random.usize(..6), |width| width * rows);
        let data = (0..length).map(|_| *random.choice(b"\0\0\0\x01\xc3\xa9\xff\"\n1.[]").unwrap()).collect();
        let ends =
            (0..rows).flat_map(|row| (if row + 1 == rows { length } else { random.usize(..7) } as u32).to_le_bytes());
        let ends = if scalar.width().is_none() { ends.collect() } else { Vec::new() };
        let present = (0..random.usize(..3)).map(|_| random.u8(..3)).collect();
        let Ok(column) = Column::from_buffers(&field, rows, [present, ends, data]) else { continue };
        let mut lines = Vec::new();
        JsonEncoder::new(&[field]).encode(&Table::new(rows, vec![column]), &mut lines);
        let parsed: Result<Vec<Value>, _> =
            String::from_utf8(lines).unwrap().lines().map(serde_json::from_str).collect();
        assert_eq!(parsed.unwrap().len(), rows);
        accepted += usize::from(rows > 0);
    }
    assert!(accepted > 1000, "only {accepted} were valid");
}

#[test]
fn any_rows_of_a_column_are_those_that_decoding_them_alone_gives() {
    let fields =
        [("t", Scalar::Text), ("i", Scalar::Int), ("b", Scalar::Bool)].map(|(name, of)| Field::optional(name, of));
    let lines = [r#"{"t":"ab","i":1,"b":true}"#, "{}", r#"{"t":"","i":2,"b":false}"#, r#"{"t":"cde","i":3,"b":true}"#];
    let whole = decode(&fields, &lines.join("\n"));
    for rows in [&[0, 1, 2, 3][..], &[1, 2], &[2, 3], &[3], &[3, 1, 0], &[0, 3]] {
        let alone = decode(&fields, &rows.iter().map(|&row| lines[row as usize]).collect::<Vec<_>>().join("\n"));
        assert_eq!(whole.columns().iter().map(|column| column.take(rows)).collect::<Vec<_>>(), alone.columns());
    }
}
