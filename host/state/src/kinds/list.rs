//! Lists. The root cell holds the tail, and each time that fills it becomes the next page.

use weir_records::Timestamp;

use crate::cell::{Header, PAGE_BYTES};
use crate::expiry::{Life, Rewrite};
use crate::{Result, Slot, StateId, Store, packed};

/// One read returns about this much.
const READ_BYTES: usize = 32 << 10;
const SHORT_BYTES: usize = 32;

impl Store {
    /// Adds an element to the end of a list.
    #[inline]
    pub fn list_append(&mut self, state: StateId, slot: Slot, element: &[u8]) -> Result<()> {
        let life = self.life(state, slot);
        self.append_stamped(slot, &life, element, life.stamp)
    }

    #[inline(always)]
    pub(crate) fn append_stamped(&mut self, slot: Slot, life: &Life, element: &[u8], stamp: Timestamp) -> Result<()> {
        let mut entry = std::mem::take(&mut self.cells.scratch);
        entry.clear();
        life.layout.put_entry(&mut entry, &[], element, stamp);
        let length = self.cells.edit(slot, life.column, |root| {
            if root.is_empty() {
                *root = life.header().with_body(&entry);
            } else {
                // A list of two short elements is likely to get more, and each step of growth is a copy.
                if root.len() + entry.len() > root.capacity() && root.len() < SHORT_BYTES {
                    root.reserve(3 * SHORT_BYTES);
                }
                root.extend_from_slice(&entry);
                life.stamp_header(root);
            }
            root.len()
        });
        self.cells.scratch = entry;
        if length > PAGE_BYTES { self.seal_tail(slot, life) } else { Ok(()) }
    }

    /// Appends some of a list's elements in packed form, from a cursor that starts at 0. It gives the next cursor,
    /// unless the list has ended.
    pub fn list_read(&mut self, state: StateId, slot: Slot, cursor: u64, out: &mut Vec<u8>) -> Result<Option<u64>> {
        let life = self.life(state, slot);
        let root = self.cells.get(slot, life.column).clone();
        let is_expired = life.has_wholly_expired(&root);
        let enough = out.len() + READ_BYTES;
        let pages = life.layout.header(&root).pages.unwrap_or_default();
        for page in pages.start.max(cursor)..pages.end {
            if out.len() >= enough {
                return Ok(Some(page));
            }
            let has_visible = copy_visible(&self.cells.read_page(slot, life.column, page)?, &life, out);
            if has_visible && life.refresh_on_read && !is_expired {
                let page_slot = self.cells.open_page(slot, page)?;
                self.refresh(page_slot, &life);
                self.cells.edit(slot, life.column, |root| life.stamp_header(root));
            }
        }
        copy_visible(&root, &life, out);
        if is_expired {
            self.clear(state, slot);
        } else if life.refresh_on_read && !root.is_empty() {
            self.refresh(slot, &life);
        }
        Ok(None)
    }

    /// Calls `each` on every element of a list, in order. It may change any other list.
    pub fn list_for_each(
        &mut self,
        state: StateId,
        slot: Slot,
        mut each: impl FnMut(&mut Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut cursor, mut elements) = (Some(0), Vec::new());
        while let Some(at) = cursor {
            elements.clear();
            cursor = self.list_read(state, slot, at, &mut elements)?;
            packed::items(&elements).try_for_each(|element| each(self, element))?;
        }
        Ok(())
    }

    /// Keeps only the live elements of a page or a tail, and stamps them anew.
    fn refresh(&mut self, slot: Slot, life: &Life) {
        let rewrite = Rewrite { restamp: Some(life.stamp), ..Rewrite::purge(life.layout, life.horizon) };
        self.cells.edit(slot, life.column, |cell| *cell = rewrite.apply(cell));
    }

    #[cold]
    fn seal_tail(&mut self, slot: Slot, life: &Life) -> Result<()> {
        let root = self.cells.get(slot, life.column).clone();
        let first_free = self.cells.first_free_page(slot, life.column);
        let mut pages = life.layout.header(&root).pages.unwrap_or(first_free..first_free);
        // Expired pages are reclaimed by themselves. Moving past them keeps reads of an endless list short.
        let is_gone = |page: &[u8]| page.is_empty() || life.has_wholly_expired(page);
        while life.layout.stamped
            && !pages.is_empty()
            && is_gone(&self.cells.read_page(slot, life.column, pages.start)?)
        {
            pages.start += 1;
        }
        let page = self.cells.open_page(slot, pages.end)?;
        self.cells.set(page, life.column, life.header().with_body(life.layout.body(&root)));
        pages.end += 1;
        self.cells.set(slot, life.column, Header { pages: Some(pages), ..life.header() }.with_body(&[]));
        Ok(())
    }
}

/// Appends the elements that a read may see, and says whether there were any.
fn copy_visible(cell: &[u8], life: &Life, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    life.layout.entries(cell).copy_to(out, |stamp| life.is_visible(stamp));
    out.len() > start
}
