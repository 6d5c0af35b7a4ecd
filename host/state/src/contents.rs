//! Reading a state for people and tools, without changing it.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use weir_records::{Column, Field, Scalar, Timestamp, ValueType};

use crate::{Result, Scope, Slot, StateId, StateKind, Store, StoredKey, TimeDomain, packed};

/// What a state holds for one key, window or task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// A value as it would be in an output, a list as an array, and a map as an object.
    pub json: String,
    /// Whether a list or a map goes on.
    pub is_cut: bool,
}

impl Store {
    /// Calls `each` on a state's value, or on its elements or entries in order, until it breaks. Only a map's entries
    /// have a key. Call it between transactions. It refreshes no TTL.
    pub fn peek(
        &mut self,
        state: StateId,
        scope: Scope<'_>,
        mut each: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let outcome = self.open_slots([scope]).and_then(|slots| self.read_all(state, slots[0], &mut each));
        self.rollback();
        outcome
    }

    /// A state's content, unless it has none. A list or a map is cut once it has reached `most_bytes`.
    pub fn content(&mut self, state: StateId, scope: Scope<'_>, most_bytes: usize) -> Result<Option<Content>> {
        let spec = self.specs[state.0 as usize].clone();
        let (mut items, mut bytes, mut is_cut) = (Vec::new(), 0, false);
        self.peek(state, scope, |key, value| {
            is_cut = bytes >= most_bytes;
            if is_cut {
                return ControlFlow::Break(());
            }
            let value = value_json(&spec.value, value).unwrap_or_else(|| undecodable(value));
            let item = match spec.key {
                Some(scalar) => format!("{}:{value}", key_json(scalar, key).unwrap_or_else(|| base64_json(key))),
                None => value,
            };
            bytes += item.len();
            items.push(item);
            ControlFlow::Continue(())
        })?;
        let json = match spec.kind.shape() {
            StateKind::List => format!("[{}]", items.join(",")),
            StateKind::Map => format!("{{{}}}", items.join(",")),
            _ => items.concat(),
        };
        Ok((!items.is_empty()).then_some(Content { json, is_cut }))
    }

    /// The numbers of a key's open windows. They are found by their timers or, where each has `count` records and no
    /// timer, by the key's count of records, which is the last state.
    pub fn open_windows(&mut self, key: &[u8], count: Option<i64>) -> Result<BTreeSet<i64>> {
        let mut windows = BTreeSet::new();
        if let Some(size) = count {
            self.peek(StateId(self.specs.len() as u32 - 1), Scope::Key(key), |_, seen| {
                windows.extend(seen.try_into().ok().and_then(|seen| i64::from_le_bytes(seen).checked_div(size)));
                ControlFlow::Continue(())
            })?;
        }
        for domain in TimeDomain::ALL {
            self.timers_of(domain, key, |timer| {
                windows.extend(timer.window);
                ControlFlow::Continue(())
            })?;
        }
        Ok(windows)
    }

    /// As [`Self::content`], with a list of what each of a key's open windows holds, in order.
    pub fn content_of_windows(
        &mut self,
        state: StateId,
        key: &[u8],
        count: Option<i64>,
        most_bytes: usize,
    ) -> Result<Option<Content>> {
        let (mut items, mut room, mut is_cut) = (Vec::new(), most_bytes, false);
        for window in self.open_windows(key, count)? {
            let Some(content) = self.content(state, Scope::Window(key, window), room.max(1))? else { continue };
            is_cut = content.is_cut || room == 0;
            items.extend((room > 0).then(|| content.json.clone()));
            room = room.saturating_sub(content.json.len());
            if is_cut {
                break;
            }
        }
        Ok((!items.is_empty()).then(|| Content { json: format!("[{}]", items.join(",")), is_cut }))
    }

    /// Up to `limit` of a state's values, elements or entries' values, of a few megabytes in all.
    pub fn sample(&mut self, state: StateId, limit: usize) -> Result<Vec<Vec<u8>>> {
        const MOST_BYTES: usize = 4 << 20;
        let keys = self.some_keys(state, limit)?;
        let scopes = keys.iter().map(StoredKey::scope).chain([Scope::Task]);
        let (per_scope, mut values, mut bytes) = (limit / keys.len().max(1), Vec::new(), 0);
        for scope in scopes {
            let enough = values.len() + per_scope;
            self.peek(state, scope, |_, value| {
                values.push(value.to_vec());
                bytes += value.len();
                if values.len() < enough && bytes < MOST_BYTES {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })?;
            if bytes >= MOST_BYTES {
                break;
            }
        }
        Ok(values)
    }

    fn read_all(
        &mut self,
        state: StateId,
        slot: Slot,
        each: &mut impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        match self.specs[state.0 as usize].kind.shape() {
            StateKind::List => {
                let (mut cursor, mut page) = (Some(0), Vec::new());
                while let Some(at) = cursor {
                    page.clear();
                    cursor = self.list_read(state, slot, at, &mut page)?;
                    if packed::items(&page).try_for_each(|element| each(&[], element)).is_break() {
                        break;
                    }
                }
            }
            StateKind::Map => self.map_while(state, slot, |key, value| each(key, value).is_continue())?,
            _ => drop(self.value_get(state, slot).map(|value| each(&[], &value))),
        }
        Ok(())
    }
}

/// A stored value as JSON. The host stores whatever bytes a guest gives it, so they may be no value of their type.
pub fn value_json(of: &ValueType, mut bytes: &[u8]) -> Option<String> {
    let fields = match of {
        ValueType::Scalar(scalar) => return Some(Column::of_value(*scalar, bytes)?.json(0)),
        ValueType::Row(fields) => fields,
    };
    let mut member = |field: &Field| {
        let name = Column::from_texts([field.name.as_str()]).json(0);
        if field.optional && *bytes.split_off_first()? == 0 {
            return Some(format!("{name}:null"));
        }
        let value = match field.scalar.width() {
            Some(width) => bytes.split_off(..width)?,
            None => packed::take(&mut bytes)?,
        };
        Some(format!("{name}:{}", Column::of_value(field.scalar, value)?.json(0)))
    };
    let members: Vec<_> = fields.iter().map(&mut member).collect::<Option<_>>()?;
    bytes.is_empty().then(|| format!("{{{}}}", members.join(",")))
}

/// The key of a map's entry as a JSON string, if its bytes are a key of that type.
pub fn key_json(scalar: Scalar, key: &[u8]) -> Option<String> {
    let column = match scalar {
        Scalar::Int | Scalar::Timestamp => Column::of_value(scalar, &Timestamp::from_sortable(key)?.0.to_le_bytes()),
        _ => Column::of_value(scalar, key),
    };
    Some(weir_records::key_column(&[&column?]).json(0))
}

fn undecodable(bytes: &[u8]) -> String {
    format!(r#"{{"undecodable":{}}}"#, base64_json(bytes))
}

fn base64_json(bytes: &[u8]) -> String {
    Column::of_value(Scalar::Bytes, bytes).expect("any bytes are bytes").json(0)
}
