//! How much memory the machine and this process's cgroups have left. This is only known on Linux.

use std::fs;
use std::path::Path;

/// The bytes that can be taken without swapping, and without meeting the OOM killer.
pub(super) fn available() -> Option<u64> {
    available_below(Path::new("/"))
}

/// The names of a cgroup's files and fields, which differ between the two versions of cgroups.
struct Controller {
    mount: &'static str,
    limits: &'static [&'static str],
    /// The fields of `memory.stat` to count. The page cache is freed on demand, and is left out.
    used: [&'static str; 2],
}

const VERSION_1: Controller = Controller {
    mount: "sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    used: ["total_rss", "total_shmem"],
};
const VERSION_2: Controller = Controller {
    mount: "sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    used: ["anon", "shmem"],
};

fn available_below(root: &Path) -> Option<u64> {
    let mut available = field(&read(root, "proc/meminfo")?, "MemAvailable:")? << 10;
    for membership in read(root, "proc/self/cgroup").unwrap_or_default().lines() {
        let Some((controller, own_group)) = memory_group(membership) else { continue };
        // A container sees its own group at the mount point, whatever its path says.
        for group in Path::new(own_group).ancestors() {
            if let Some(left) = controller.left_in(&root.join(controller.mount).join(group)) {
                available = available.min(left);
            }
        }
    }
    Some(available)
}

/// The controller and the path in a line of `/proc/self/cgroup`, if that group can limit memory.
fn memory_group(membership: &str) -> Option<(Controller, &str)> {
    let (_hierarchy, rest) = membership.split_once(':')?;
    let (controllers, group) = rest.split_once(":/")?;
    if controllers.is_empty() {
        Some((VERSION_2, group))
    } else if controllers.split(',').any(|name| name == "memory") {
        Some((VERSION_1, group))
    } else {
        None
    }
}

impl Controller {
    /// What is left below the limits of `group`, if it has any.
    fn left_in(&self, group: &Path) -> Option<u64> {
        let stat = read(group, "memory.stat")?;
        // Version 1 also tells the limit of a parent that a container does not see.
        let mut lowest = field(&stat, "hierarchical_memory_limit");
        for name in self.limits {
            if let Some(text) = read(group, name)
                && let Ok(limit) = text.trim().parse::<u64>()
            {
                lowest = Some(lowest.unwrap_or(limit).min(limit));
            }
        }
        let mut used = 0;
        for name in &self.used {
            used += field(&stat, name).unwrap_or(0);
        }
        Some(lowest?.saturating_sub(used))
    }
}

fn read(folder: &Path, name: &str) -> Option<String> {
    fs::read_to_string(folder.join(name)).ok()
}

/// The number after `name`, in a table with a row for each name.
pub(super) fn field(table: &str, name: &str) -> Option<u64> {
    for row in table.lines() {
        let mut words = row.split_whitespace();
        if words.next() == Some(name)
            && let Ok(number) = words.next().unwrap_or_default().parse()
        {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_machine_and_of_each_enclosing_cgroup_counts() {
        let version_1 = [
            ("memory/memory.limit_in_bytes", "5000"),
            ("memory/memory.stat", "rss 1\ntotal_rss 900\ntotal_shmem 100\ntotal_cache 3000"),
        ];
        let hidden_parent = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/memory.stat", "hierarchical_memory_limit 3000\ntotal_rss 1000"),
        ];
        let version_2 = [
            ("ci/job/memory.max", "max"),
            ("ci/memory.max", "9000"),
            ("ci/memory.high", "7000"),
            ("ci/memory.stat", "anon 1000\nfile 5000"),
        ];
        for (membership, files, left) in [
            ("0::/", &[][..], 10 << 10),
            ("5:cpu:/\n4:memory:/docker/1f\n0::/", &version_1, 4000),
            ("4:memory:/pod/container", &hidden_parent, 2000),
            ("0::/ci/job", &version_2, 6000),
        ] {
            let root = tempfile::tempdir().unwrap();
            let write = |path: &str, text: &str| {
                fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
                fs::write(root.path().join(path), text).unwrap();
            };
            write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 10 kB\n");
            write("proc/self/cgroup", membership);
            for (path, text) in files {
                write(&format!("sys/fs/cgroup/{path}"), text);
            }
            assert_eq!(available_below(root.path()), Some(left), "{membership}");
        }
    }
}
