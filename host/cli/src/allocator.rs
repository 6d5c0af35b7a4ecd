//! The memory allocator.

use libmimalloc_sys::{mi_option_purge_delay, mi_option_set_default};

/// Batches are made on one thread and freed on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Has freed memory go back to the system after 10 ms, not a second. That takes a tenth off a small job's peak.
#[allow(unsafe_code, reason = "the option has no safe binding")]
pub fn return_memory_soon() {
    // SAFETY: options must not be set while another thread allocates, and `main` calls this before it starts any.
    unsafe { mi_option_set_default(mi_option_purge_delay, 10) }
}
