//! How much memory is left for another compiler. This is only known on Linux.

use std::fs;
use std::path::Path;

/// The bytes available without swapping, within the limits of this process's cgroup.
pub(super) fn available() -> Option<u64> {
    let machine = field(&fs::read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? << 10;
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = own.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let groups = Path::new(own).ancestors().map(|group| Path::new("/sys/fs/cgroup").join(group));
    Some(groups.filter_map(|group| left_in(&group)).fold(machine, u64::min))
}

fn left_in(group: &Path) -> Option<u64> {
    let read = |name| fs::read_to_string(group.join(name)).ok();
    let limit: u64 = read("memory.max")?.trim().parse().ok()?;
    // `memory.current` would include the page cache, which is freed on demand, so count only
    // `anon`.
    Some(limit.saturating_sub(field(&read("memory.stat")?, "anon")?))
}

fn field(table: &str, name: &str) -> Option<u64> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut row| if row.next()? == name { row.next()?.parse().ok() } else { None })
}
