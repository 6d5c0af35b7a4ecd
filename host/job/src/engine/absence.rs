//! Notices optional fields that no record has, as a misspelt name makes no record bad.

use weir_records::Table;

use crate::plan::Input;
use crate::{Environment, Notice};

/// The columns of one input that have had no value so far. It is none until the first record.
#[derive(Clone, Default)]
pub(super) struct Absence(Option<Vec<usize>>);

impl Absence {
    pub fn note(&mut self, input: &Input, table: &Table) {
        if table.rows() > 0 {
            let unseen = self.0.get_or_insert_with(|| input.decoder.optional_fields().map(|field| field.0).collect());
            unseen.retain(|&column| !(0..table.rows()).any(|row| table.columns()[column].is_present(row)));
        }
    }

    pub fn report(&self, input: &Input, environment: &Environment) {
        let is_unseen = |column: &usize| self.0.as_ref().is_some_and(|unseen| unseen.contains(column));
        for (_, field) in input.decoder.optional_fields().filter(|(column, _)| is_unseen(column)) {
            (environment.on_notice)(Notice::AlwaysAbsent { field, input: &input.name });
        }
    }
}
