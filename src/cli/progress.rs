//! Progress on standard error.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A progress bar, which shows only on a terminal.
pub fn progress(length: Option<u64>, unit: &'static str) -> ProgressBar {
    let template = match length {
        Some(_) => "{spinner} {wide_bar} {human_pos} of {human_len} {msg}, {elapsed}",
        None => "{spinner} {human_pos} {msg}, {elapsed}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length.unwrap_or(0))
        .with_style(style)
        .with_message(unit)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
