//! One field's values for many rows, in the layout of `wit/README.md`.

use std::ops::Range;

use crate::number::is_json_number;
use crate::{Field, Scalar, Timestamp};

/// The values of one field. Every value is valid for the column's type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    scalar: Scalar,
    rows: usize,
    /// A byte per row, 0 where the value is absent; empty while none is.
    present: Vec<u8>,
    /// A little-endian `u32` per row, for types without a fixed width.
    ends: Vec<u8>,
    data: Vec<u8>,
}

/// Why buffers do not make a column.
#[derive(Debug, thiserror::Error)]
#[error("field `{field}` {problem}")]
pub struct InvalidColumn {
    field: String,
    problem: &'static str,
}

impl Column {
    /// An empty column.
    pub fn new(scalar: Scalar) -> Self {
        Self::with_capacity(scalar, 0, 0)
    }

    /// An empty column with room for `rows` values, of `bytes` in all where their width is not fixed.
    pub(crate) fn with_capacity(scalar: Scalar, rows: usize, bytes: usize) -> Self {
        let (ends, data) = scalar.width().map_or((rows * 4, bytes), |width| (0, rows * width));
        Self { scalar, rows: 0, present: Vec::new(), ends: Vec::with_capacity(ends), data: Vec::with_capacity(data) }
    }

    /// A column of `rows` absent values.
    pub fn absent(scalar: Scalar, rows: usize) -> Self {
        let (ends, data) = scalar.width().map_or((rows * 4, 0), |width| (0, rows * width));
        Self { scalar, rows, present: vec![0; rows], ends: vec![0; ends], data: vec![0; data] }
    }

    /// A text column of the given values.
    pub fn from_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut column = Self::new(Scalar::Text);
        texts.into_iter().for_each(|text| column.push(text.as_bytes()));
        column
    }

    /// An integer column of the given values.
    pub fn from_ints(ints: impl IntoIterator<Item = i64>) -> Self {
        let mut column = Self::new(Scalar::Int);
        ints.into_iter().for_each(|int| column.push_word(int.to_le_bytes()));
        column
    }

    /// Makes a column from untrusted buffers: `present`, `ends` and `data`.
    pub fn from_buffers(field: &Field, rows: usize, buffers: [Vec<u8>; 3]) -> Result<Self, InvalidColumn> {
        let [present, ends, data] = buffers;
        let column = Self { scalar: field.scalar, rows, present, ends, data };
        let checked = column.check_layout(field.optional).and_then(|()| column.check_values());
        checked.map(|()| column).map_err(|problem| InvalidColumn { field: field.name.clone(), problem })
    }

    /// A column of one untrusted value, if that is valid.
    pub fn of_value(scalar: Scalar, value: &[u8]) -> Option<Self> {
        let ends =
            if scalar.width().is_some() { Vec::new() } else { u32::try_from(value.len()).ok()?.to_le_bytes().into() };
        Self::from_buffers(&Field::required("", scalar), 1, [Vec::new(), ends, value.to_vec()]).ok()
    }

    /// The buffers `present`, `ends` and `data`.
    pub fn into_buffers(self) -> [Vec<u8>; 3] {
        [self.present, self.ends, self.data]
    }

    /// The type of the values.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of the buffers.
    pub fn bytes(&self) -> usize {
        self.present.len() + self.ends.len() + self.data.len()
    }

    /// Whether a row has a value.
    #[inline]
    pub fn is_present(&self, row: usize) -> bool {
        self.present.get(row) != Some(&0)
    }

    /// A row's encoded value, which is meaningless where it is absent.
    #[inline]
    pub fn value(&self, row: usize) -> &[u8] {
        match self.scalar.width() {
            Some(width) => &self.data[row * width..][..width],
            None => &self.data[self.span(row)],
        }
    }

    /// A row of an integer or timestamp column.
    #[inline]
    pub fn int(&self, row: usize) -> i64 {
        i64::from_le_bytes(self.data.as_chunks().0[row])
    }

    /// A row of a float column.
    #[inline]
    pub fn float(&self, row: usize) -> f64 {
        f64::from_le_bytes(self.data.as_chunks().0[row])
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[u32]) -> Self {
        if let [first, .., last] = *rows
            && rows.is_sorted_by(|&row, &next| row + 1 == next)
        {
            return self.slice(first as usize..last as usize + 1);
        }
        let mean_bytes = self.data.len().div_ceil(self.rows.max(1));
        let mut taken = Self::with_capacity(self.scalar, rows.len(), rows.len() * mean_bytes);
        if self.scalar.width() == Some(8) {
            let words = self.data.as_chunks::<8>().0;
            taken.data = rows.iter().map(|&row| words[row as usize]).collect::<Vec<_>>().into_flattened();
            taken.rows = rows.len();
            if !self.present.is_empty() {
                taken.present = if_any_absent(rows.iter().map(|&row| self.present[row as usize]).collect());
            }
        } else {
            rows.iter().for_each(|&row| taken.push_from(self, row as usize));
        }
        taken
    }

    /// A run of one or more rows.
    fn slice(&self, rows: Range<usize>) -> Self {
        let present = if_any_absent(self.present.get(rows.clone()).unwrap_or_default().to_vec());
        let (bytes, ends) = match self.scalar.width() {
            Some(width) => (rows.start * width..rows.end * width, &[][..]),
            None => (self.span(rows.start).start..self.span(rows.end - 1).end, &self.ends.as_chunks().0[rows.clone()]),
        };
        let ends: Vec<_> =
            ends.iter().map(|&end| (u32::from_le_bytes(end) - bytes.start as u32).to_le_bytes()).collect();
        let (ends, data) = (ends.into_flattened(), self.data[bytes].to_vec());
        Self { scalar: self.scalar, rows: rows.len(), present, ends, data }
    }

    /// The given rows of several columns of one type.
    pub fn gather<'a>(scalar: Scalar, rows: impl ExactSizeIterator<Item = (&'a Self, usize)> + Clone) -> Self {
        if scalar.width() == Some(8) {
            let mut may_lack_values = false;
            let word = |(column, row): (&Self, usize)| {
                may_lack_values |= !column.present.is_empty();
                column.data.as_chunks::<8>().0[row]
            };
            let data = rows.clone().map(word).collect::<Vec<_>>().into_flattened();
            let present = rows.clone().map(|(column, row)| u8::from(column.is_present(row)));
            let present = if may_lack_values { if_any_absent(present.collect()) } else { Vec::new() };
            return Self { scalar, rows: rows.len(), present, ends: Vec::new(), data };
        }
        let mut gathered = Self::with_capacity(scalar, rows.len(), rows.len() * 16);
        rows.for_each(|(column, row)| gathered.push_from(column, row));
        gathered
    }

    #[inline]
    fn push_from(&mut self, other: &Self, row: usize) {
        match other.scalar.width() {
            _ if !other.is_present(row) => self.push_absent(),
            Some(_) => self.push(other.value(row)),
            None => self.push_span(&other.data, other.span(row)),
        }
    }

    #[inline]
    pub(crate) fn data(&self) -> &[u8] {
        &self.data
    }

    /// Where a row's value lies in the data, for types without a fixed width.
    #[inline]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        let ends = self.ends.as_chunks().0;
        let start = if row == 0 { 0 } else { u32::from_le_bytes(ends[row - 1]) };
        start as usize..u32::from_le_bytes(ends[row]) as usize
    }

    #[inline]
    pub(crate) fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        if self.scalar.width().is_none() {
            self.push_end();
        }
        self.count_present_row();
    }

    #[inline(always)]
    pub(crate) fn push_span(&mut self, source: &[u8], span: Range<usize>) {
        crate::text::append_span(&mut self.data, source, span);
        self.push_end();
        self.count_present_row();
    }

    /// Adds a value of no fixed width, which `append` writes.
    #[inline]
    pub(crate) fn push_with(&mut self, append: impl FnOnce(&mut Vec<u8>)) {
        append(&mut self.data);
        self.push_end();
        self.count_present_row();
    }

    #[inline]
    pub(crate) fn push_word(&mut self, word: [u8; 8]) {
        self.data.extend_from_slice(&word);
        self.count_present_row();
    }

    #[inline(always)]
    pub(crate) fn push_absent(&mut self) {
        match self.scalar.width() {
            Some(8) => self.data.extend_from_slice(&[0; 8]),
            Some(width) => self.data.resize(self.data.len() + width, 0),
            None => self.push_end(),
        }
        if self.present.is_empty() {
            self.present.resize(self.rows, 1);
        }
        self.present.push(0);
        self.rows += 1;
    }

    #[inline]
    fn push_end(&mut self) {
        self.ends.extend_from_slice(&(self.data.len() as u32).to_le_bytes());
    }

    #[inline]
    fn count_present_row(&mut self) {
        if !self.present.is_empty() {
            self.present.push(1);
        }
        self.rows += 1;
    }

    fn check_layout(&self, optional: bool) -> Result<(), &'static str> {
        ensure(self.present.is_empty() || self.present.len() == self.rows, "needs one `present` byte for each row")?;
        ensure(optional || !self.present.contains(&0), "is not optional, but a value is absent")?;
        if let Some(width) = self.scalar.width() {
            ensure(self.ends.is_empty(), "has a fixed width, so it takes no `ends`")?;
            return ensure(self.data.len() == self.rows * width, "needs one value for each row");
        }
        ensure(self.ends.len() == self.rows * 4, "needs one end for each row")?;
        ensure(self.end_offsets().is_sorted(), "has `ends` out of order")?;
        ensure(self.end_offsets().next_back().unwrap_or(0) == self.data.len(), "has `ends` that do not match its data")
    }

    fn check_values(&self) -> Result<(), &'static str> {
        let all = |valid: &dyn Fn(usize) -> bool| (0..self.rows).all(|row| !self.is_present(row) || valid(row));
        if matches!(self.scalar, Scalar::Text | Scalar::Json) {
            let text = simdutf8::basic::from_utf8(&self.data).map_err(|_| "is not UTF-8")?;
            ensure(self.end_offsets().all(|end| text.is_char_boundary(end)), "is not UTF-8")?;
        }
        match self.scalar {
            Scalar::Int | Scalar::Float | Scalar::Text | Scalar::Bytes => Ok(()),
            Scalar::Bool => ensure(self.data.iter().all(|&byte| byte <= 1), "is neither 0 nor 1"),
            Scalar::Decimal => ensure(all(&|row| is_json_number(self.value(row))), "is not a decimal number"),
            Scalar::Json => ensure(all(&|row| crate::decode::is_json(self.value(row))), "is not JSON"),
            Scalar::Timestamp => {
                ensure(all(&|row| Timestamp(self.int(row)).is_in_calendar()), "is outside the years -9999 to 9999")
            }
        }
    }

    fn end_offsets(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.ends.as_chunks().0.iter().map(|&end| u32::from_le_bytes(end) as usize)
    }
}

fn if_any_absent(present: Vec<u8>) -> Vec<u8> {
    if present.contains(&0) { present } else { Vec::new() }
}

fn ensure(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(problem) }
}
