//! Hands freed memory back to the system. Left alone, glibc keeps every page that lies below
//! one still in use: 30 MiB after ten minutes of clients coming and going, and rising.

use std::time::Duration;

use crate::budget::Budget;

const INTERVAL: Duration = Duration::from_secs(5);

/// Trims when the load has fallen by half, so a steady server does not pay for it.
pub async fn trim_after_peaks(budget: Budget) {
    let mut peak = 0;
    loop {
        tokio::time::sleep(INTERVAL).await;
        peak = budget.take_peak_bytes().max(peak);
        if budget.reserved_bytes() < peak / 2 {
            // Connections let go of their buffers a moment after their calls do.
            tokio::time::sleep(INTERVAL / 5).await;
            drop(tokio::task::spawn_blocking(trim).await);
            peak = 0;
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
fn trim() {
    // SAFETY: this is the signature in <malloc.h>. The function takes no pointer, accepts any
    // number, locks each arena that it walks, and gives up only pages that are free.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn trim() {}
