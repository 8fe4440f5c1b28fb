//! Dividing the broker's memory.

use bytesize::ByteSize;
use sysinfo::System;

const LEAST: ByteSize = ByteSize::mib(32);
const MOST_BY_DEFAULT: ByteSize = ByteSize::mib(512);

/// In bytes.
pub struct Budgets {
    pub requests: usize,
    pub responses: usize,
    pub tail_cache: usize,
    pub read_cache: usize,
    /// For a job's folios. The segment that it writes takes half as much again, and so does one that
    /// is being rewritten by key compaction or deletion.
    pub compaction_job: usize,
    /// Taken only while a compacted topic is being cleaned.
    pub key_table: usize,
}

impl Budgets {
    pub fn new(total: Option<ByteSize>) -> Self {
        let eighth = total.unwrap_or_else(default_total).as_u64() as usize / 8;
        Self {
            requests: eighth,
            responses: eighth,
            tail_cache: eighth,
            read_cache: 2 * eighth,
            compaction_job: eighth,
            key_table: eighth,
        }
    }
}

pub fn parse(text: &str) -> Result<ByteSize, String> {
    let size: ByteSize = text.parse()?;
    if size < LEAST { Err(format!("expected a size of at least {LEAST}, such as 1GiB")) } else { Ok(size) }
}

/// A quarter of what the container, or else the machine, has.
fn default_total() -> ByteSize {
    let Ok(mut system) = System::new() else { return MOST_BY_DEFAULT };
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    ByteSize(limit / 4).clamp(LEAST, MOST_BY_DEFAULT)
}
