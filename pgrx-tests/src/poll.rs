//! Waiting for a condition, with a deadline.

use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `holds` does, and panics if `what` never comes about.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Does `work`, and panics if that took more than `seconds`. This tells a wait from a hang; speed
/// is for the benchmarks to judge.
#[track_caller]
pub fn within<T>(seconds: u64, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    assert!(began.elapsed().as_secs() < seconds, "took {:?}, which is over {seconds} s", began.elapsed());
    result
}
