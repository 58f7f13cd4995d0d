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
    let read = |name| fs::read_to_string(root.join(name)).ok();
    let machine = field(&read("proc/meminfo")?, "MemAvailable:")? << 10;
    let memberships = read("proc/self/cgroup").unwrap_or_default();
    let left = memberships.lines().filter_map(|line| {
        let (controllers, own) = line.split_once(':')?.1.split_once(":/")?;
        let controller = match controllers {
            "" => VERSION_2,
            _ if controllers.split(',').any(|name| name == "memory") => VERSION_1,
            _ => return None,
        };
        // A container sees its own group at the mount point, whatever its path says.
        let groups = Path::new(own).ancestors().map(|it| root.join(controller.mount).join(it));
        groups.filter_map(|group| controller.left_in(&group)).min()
    });
    Some(left.fold(machine, u64::min))
}

impl Controller {
    fn left_in(&self, group: &Path) -> Option<u64> {
        let read = |name: &str| fs::read_to_string(group.join(name)).ok();
        let stat = read("memory.stat")?;
        let own = self.limits.iter().filter_map(|name| read(name)?.trim().parse().ok());
        // Version 1 also tells the limit of a parent that a container does not see.
        let limit = own.chain(field(&stat, "hierarchical_memory_limit")).min()?;
        Some(limit.saturating_sub(self.used.iter().filter_map(|name| field(&stat, name)).sum()))
    }
}

pub(super) fn field(table: &str, name: &str) -> Option<u64> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut row| if row.next()? == name { row.next()?.parse().ok() } else { None })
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
