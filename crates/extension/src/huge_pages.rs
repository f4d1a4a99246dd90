//! The extension's allocator on Linux: the system allocator, with huge pages for large blocks.
//!
//! A batch's arrays are written once into newly mapped memory. With 4 KiB pages, page faults make
//! `parse_batch` on ASLG-PC12 take 1.7 times as long. NumPy uses the same `madvise` call for its
//! arrays. mimalloc is up to 15 % faster than this allocator, but it reserves 1 GiB of address
//! space on import, which counts against `ulimit -v`, and its peak memory is 20 % higher.

use std::alloc::{GlobalAlloc, Layout, System};

const HUGE_PAGE_SIZE: usize = 2 << 20;

struct HugePageAllocator;

#[global_allocator]
static ALLOCATOR: HugePageAllocator = HugePageAllocator;

/// Returns `layout` aligned and padded to huge pages, or `None` if it is under half a huge page.
fn pad_to_huge_pages(layout: Layout) -> Option<Layout> {
    if layout.size() < HUGE_PAGE_SIZE / 2 {
        return None;
    }
    Some(layout.align_to(HUGE_PAGE_SIZE).ok()?.pad_to_align())
}

// SAFETY: every block is allocated and freed by `System` with the same layout, which is a function
// of the caller's layout and has at least its size and alignment.
unsafe impl GlobalAlloc for HugePageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let padded_layout = pad_to_huge_pages(layout);
        // SAFETY: the caller guarantees a nonzero size.
        let block = unsafe { System.alloc(padded_layout.unwrap_or(layout)) };
        if let Some(padded_layout) = padded_layout
            && !block.is_null()
        {
            // SAFETY: `block` owns these pages, and `MADV_HUGEPAGE` does not modify their contents.
            // An error can be ignored, because the call is only a hint.
            unsafe { libc::madvise(block.cast(), padded_layout.size(), libc::MADV_HUGEPAGE) };
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` allocated `block` from `System` with this same layout.
        unsafe { System.dealloc(block, pad_to_huge_pages(layout).unwrap_or(layout)) }
    }
}
