//! A sorted map over cells: a B+ tree whose root is the slot's own cell, and whose other nodes are pages.
//!
//! A small map is just its root. A branch's entry has the lowest key that its child may hold (the first entry's key
//! is never compared), the child's page number and, under a TTL, the newest stamp below it. So an expired subtree is
//! dropped like any expired entry, and its pages are reclaimed by their own stamps. A missing page is an empty leaf.

use std::borrow::Cow;
use std::cmp::Ordering;

use ecow::EcoBytes;
use weir_records::Timestamp;

use crate::cell::{self, Entries, Entry, Header, Layout, PAGE_BYTES};
use crate::cells::Cells;
use crate::expiry::{Life, Rewrite};
use crate::sort_key::SortKey;
use crate::{Result, Slot};

/// A branch on the way to a leaf, and where its entry for the next node lies.
type Step = (Slot, std::ops::Range<usize>);

/// A key's value and stamp, whether or not it has expired.
pub(super) fn get(cells: &mut Cells, root: Slot, life: &Life, key: &[u8]) -> Result<Option<(Vec<u8>, Timestamp)>> {
    let mut node = Cow::Borrowed(cells.get(root, life.column));
    while cell::is_branch(&node) {
        let page = page_of(&route(life.layout, &node, key));
        node = cells.look_up_page(root, life.column, page)?;
    }
    Ok(search(life.layout, &node, key).ok().map(|entry| (entry.value.to_vec(), entry.stamp)))
}

/// Calls `each` on the visible entries after a key, in order, while it returns true. Says whether it got to the end.
pub(crate) fn scan(
    cells: &Cells,
    root: Slot,
    life: &Life,
    after: Option<&[u8]>,
    each: &mut impl FnMut(Entry<'_>) -> bool,
) -> Result<bool> {
    scan_leaves(cells, root, life, cells.get(root, life.column), after, &mut |entries| {
        entries.filter(|entry| life.is_visible(entry.stamp)).all(&mut *each)
    })
}

/// As [`scan`], below one node and a leaf at a time. Expired entries are left to the caller.
pub(super) fn scan_leaves(
    cells: &Cells,
    root: Slot,
    life: &Life,
    node: &[u8],
    after: Option<&[u8]>,
    each: &mut impl FnMut(Entries<'_>) -> bool,
) -> Result<bool> {
    let (layout, is_branch) = (life.layout, cell::is_branch(node));
    let start = match after {
        None => layout.header_length(node),
        Some(after) if is_branch => route(layout, node, after).span.start,
        Some(after) => search(layout, node, after).map_or_else(|at| at, |found| found.span.end),
    };
    if !is_branch {
        return Ok(each(layout.entries_from(node, start)));
    }
    for child in layout.entries_from(node, start).filter(|entry| life.is_visible(entry.stamp)) {
        let page = cells.read_page(root, life.column, page_of(&child))?;
        if !scan_leaves(cells, root, life, &page, after.filter(|_| child.span.start == start), each)? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[inline(always)]
pub(super) fn put(cells: &mut Cells, root: Slot, life: &Life, key: &[u8], value: &[u8]) -> Result<()> {
    put_stamped(cells, root, life, key, value, life.stamp)
}

/// As [`put`], for an entry whose stamp may be earlier than the one that the nodes above it get.
#[inline(always)]
pub(crate) fn put_stamped(
    cells: &mut Cells,
    root: Slot,
    life: &Life,
    key: &[u8],
    value: &[u8],
    stamp: Timestamp,
) -> Result<()> {
    let mut path = Vec::new();
    let leaf = descend(cells, root, life, key, &mut path)?;
    let span = match search(life.layout, cells.get(leaf, life.column), key) {
        // As when a timer is set again.
        Ok(found) if !life.layout.stamped && found.value.is_empty() && value.is_empty() => return Ok(()),
        Ok(found) if !life.layout.stamped && found.value.len() == value.len() => {
            let span = found.span.end - value.len()..found.span.end;
            cells.edit(leaf, life.column, |node| node.make_mut()[span].copy_from_slice(value));
            return Ok(());
        }
        Ok(found) => found.span,
        Err(at) => at..at,
    };
    let is_at_end = span.start == cells.get(leaf, life.column).len();
    let mut entry = std::mem::take(&mut cells.scratch);
    entry.clear();
    life.layout.put_entry(&mut entry, key, value, stamp);
    let length = cells.edit(leaf, life.column, |node| {
        if node.is_empty() {
            *node = life.header().with_body(&entry);
        } else {
            cell::splice(node, span, &entry);
            life.stamp_header(node);
        }
        node.len()
    });
    cells.scratch = entry;
    for (branch, child) in path.iter().filter(|_| life.layout.stamped) {
        cells.edit(*branch, life.column, |node| {
            cell::set_stamp(node, child.end, life.stamp);
            life.stamp_header(node);
        });
    }
    if length > PAGE_BYTES { split_upwards(cells, root, life, leaf, path, is_at_end) } else { Ok(()) }
}

#[inline(always)]
pub(super) fn remove(cells: &mut Cells, root: Slot, life: &Life, key: &[u8]) -> Result<()> {
    let mut path = Vec::new();
    let leaf = descend(cells, root, life, key, &mut path)?;
    let mut next = search(life.layout, cells.get(leaf, life.column), key).ok().map(|entry| (leaf, entry.span));
    // Nodes are not merged. One that has become empty goes, and takes its parent's entry with it.
    while let Some((slot, span)) = next {
        let is_emptied = cells.edit(slot, life.column, |node| {
            let is_last = life.layout.body(node).len() == span.len();
            if is_last {
                *node = EcoBytes::new()
            } else {
                cell::splice(node, span, &[])
            }
            is_last
        });
        next = path.pop().filter(|_| is_emptied);
    }
    Ok(())
}

/// The leaf where a key belongs. The branches above it are added to `path`.
#[inline(always)]
fn descend(cells: &mut Cells, root: Slot, life: &Life, key: &[u8], path: &mut Vec<Step>) -> Result<Slot> {
    let mut node = root;
    while cell::is_branch(cells.get(node, life.column)) {
        let child = route(life.layout, cells.get(node, life.column), key);
        let page = page_of(&child);
        path.push((node, child.span));
        node = cells.open_page(root, page)?;
    }
    Ok(node)
}

/// Splits a leaf that has grown, at its end or elsewhere, and then each branch above it that has no room left.
#[cold]
fn split_upwards(
    cells: &mut Cells,
    root: Slot,
    life: &Life,
    mut slot: Slot,
    mut path: Vec<Step>,
    is_at_end: bool,
) -> Result<()> {
    let (layout, column) = (life.layout, life.column);
    // Keys such as times come in rising order, and nothing would ever fill up a left half.
    let is_rising = is_at_end && path.iter().all(|(branch, child)| child.end == cells.get(*branch, column).len());
    loop {
        let purge = Rewrite::purge(layout, life.horizon);
        if purge.drops_from(cells.get(slot, column)) {
            cells.edit(slot, column, |node| *node = purge.apply(node));
        }
        let node = cells.get(slot, column).clone();
        let Some(middle) = split_point(layout, &node, if is_rising { node.len() } else { node.len() / 2 }) else {
            return Ok(());
        };
        let half = Header { is_branch: cell::is_branch(&node), ..life.header() };
        let (left, right) = node.split_at(middle.span.start);
        let mut entries = Vec::new();
        let mut add_page = |cells: &mut Cells, page: u64, lowest_key: &[u8], body: &[u8]| {
            layout.put_entry(&mut entries, lowest_key, &page.to_be_bytes(), life.stamp);
            cells.open_page(root, page).map(|slot| cells.set(slot, column, half.with_body(body)))
        };
        let first_free = cells.first_free_page(root, column);
        let mut root_header = layout.header(cells.get(root, column));
        let pages = root_header.pages.get_or_insert(first_free..first_free);
        let page = pages.end;
        let Some((parent, child)) = path.pop() else {
            pages.end += 2;
            add_page(cells, page, &[], layout.body(left))?;
            add_page(cells, page + 1, middle.key, right)?;
            cells.set(root, column, Header { is_branch: true, ..root_header }.with_body(&entries));
            return Ok(());
        };
        pages.end += 1;
        add_page(cells, page, middle.key, right)?;
        cells.set(slot, column, EcoBytes::from(left));
        cells.edit(root, column, |node| *node = root_header.with_body(layout.body(node)));
        cells.edit(parent, column, |node| cell::splice(node, child.end..child.end, &entries));
        slot = parent;
    }
}

/// The first entry of the right half, near a byte, if the node is too large and can be split. Each half of a branch
/// keeps two entries, so that the tree stays shallow however long its keys are.
fn split_point(layout: Layout, node: &[u8], near: usize) -> Option<Entry<'_>> {
    let least = if cell::is_branch(node) { 2 } else { 1 };
    let entries: Vec<_> = layout.entries(node).collect();
    let allowed = entries.get(least..=entries.len().checked_sub(least)?).filter(|_| node.len() > PAGE_BYTES)?;
    allowed.iter().min_by_key(|entry| entry.span.start.abs_diff(near)).cloned()
}

/// A leaf's entry for a key, or else where it would go.
#[inline(always)]
fn search<'a>(layout: Layout, leaf: &'a [u8], key: &[u8]) -> std::result::Result<Entry<'a>, usize> {
    let (mut entries, key) = (layout.entries(leaf), SortKey::of(key));
    entries.skip_towards(key);
    for entry in entries {
        match sort_key(leaf, &entry).cmp(&key) {
            Ordering::Less => {}
            Ordering::Equal => return Ok(entry),
            Ordering::Greater => return Err(entry.span.start),
        }
    }
    Err(leaf.len())
}

/// A branch's entry for the child where a key belongs.
fn route<'a>(layout: Layout, branch: &'a [u8], key: &[u8]) -> Entry<'a> {
    let (mut entries, key) = (layout.entries(branch), SortKey::of(key));
    let first = entries.next().expect("a branch has an entry");
    entries.skip_towards(key);
    entries.take_while(|entry| sort_key(branch, entry) <= key).last().unwrap_or(first)
}

#[inline(always)]
fn sort_key<'a>(node: &'a [u8], entry: &Entry<'a>) -> SortKey<'a> {
    SortKey::at_start_of(if entry.key.len() < 8 { &node[entry.span.start + 1..] } else { entry.key }, entry.key.len())
}

fn page_of(child: &Entry<'_>) -> u64 {
    u64::from_be_bytes(child.value.try_into().expect("a branch's values are page numbers"))
}
