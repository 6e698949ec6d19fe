//! Hands freed memory back to the system. Left alone, glibc keeps every page that lies below
//! one still in use: 30 MiB after ten minutes of clients coming and going.
//!
//! These calls are the crate's only `unsafe`. Another allocator would not replace them: mimalloc and
//! jemalloc give memory back only during later allocations, so after a burst of 85 MiB an idle server
//! kept 33 and 38 MiB with those, and 3 MiB with this.

use std::time::Duration;

use crate::work::Account;

const INTERVAL: Duration = Duration::from_millis(250);

/// A drop in reserved memory this large is trimmed at any load, because one malloc arena cannot
/// reuse what another has freed.
const LARGE_FALL_BYTES: u64 = 64 << 20;

/// Free space that each arena keeps, so that large frames do not each need a fresh mapping.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
const KEPT_BYTES: usize = 16 << 20;

/// Trims when the load has fallen, so a steady server does not pay for it.
pub async fn trim_after_peaks(memory: Account) {
    let mut peak = 0;
    loop {
        tokio::time::sleep(INTERVAL).await;
        peak = memory.take_peak_bytes().max(peak);
        if memory.reserved_bytes() < peak - (peak / 2).min(LARGE_FALL_BYTES) {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            drop(tokio::task::spawn_blocking(|| glibc::malloc_trim(KEPT_BYTES)).await);
            peak = 0;
        }
    }
}

/// These settings are process-wide, so only the binary calls this, before it starts any thread.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // One arena per core instead of eight, because trimming does not shrink the top of each.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        glibc::mallopt(glibc::M_ARENA_MAX, cores as _);
        // Trimming locks an arena that the network threads need, for about 0.3 ms per megabyte. So
        // large blocks get their own mmap, and are freed without that lock.
        glibc::mallopt(glibc::M_MMAP_THRESHOLD, 256 << 10);
        glibc::mallopt(glibc::M_TOP_PAD, KEPT_BYTES as _);
        glibc::mallopt(glibc::M_TRIM_THRESHOLD, 24 << 20);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
mod glibc {
    use std::ffi::c_int;

    pub const M_TRIM_THRESHOLD: c_int = -1;
    pub const M_TOP_PAD: c_int = -2;
    pub const M_MMAP_THRESHOLD: c_int = -3;
    pub const M_ARENA_MAX: c_int = -8;

    // SAFETY: these are the signatures in <malloc.h>. Neither function takes a pointer, and both
    // accept any number. They take the allocator's locks, and touch no memory that is in use.
    unsafe extern "C" {
        pub safe fn malloc_trim(pad: usize) -> c_int;
        pub safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
}
