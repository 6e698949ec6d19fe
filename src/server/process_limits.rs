//! How much memory and how many files the system lets this process have, and what fits in that.

use std::path::Path;

/// The process needs one and a half times its budget, plus this: see
/// "Sizing" in `docs/operating.md`.
const OVERHEAD_BYTES: u64 = 64 << 20;

/// With less than this, not even small calls could be served.
const SMALLEST_BUDGET_BYTES: u64 = 8 << 20;

/// The largest budget that one of the process's limits allows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct BudgetCeiling {
    pub budget_bytes: u64,
    pub set_by: &'static str,
}

/// None if the process has no limit.
pub fn affordable_budget() -> Option<BudgetCeiling> {
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroup = cgroup_limit(&membership, Path::new("/sys/fs/cgroup"))
        .map(|limit| (limit.saturating_sub(OVERHEAD_BYTES) / 3 * 2, "the cgroup's memory limit"));
    // Unlike a cgroup, rlimits count mapped but untouched memory, like stacks and spare capacity.
    let own = own_limits().map(|(limit, name)| (limit.saturating_sub(OVERHEAD_BYTES) / 2, name));
    let budgets = cgroup.into_iter().chain(own).map(|(bytes, set_by)| BudgetCeiling {
        budget_bytes: bytes.max(SMALLEST_BUDGET_BYTES) >> 20 << 20,
        set_by,
    });
    budgets.min()
}

#[cfg(unix)]
fn own_limits() -> impl Iterator<Item = (u64, &'static str)> {
    use rustix::process::{Resource, getrlimit};
    // Each malloc arena (one per core) maps 64 MiB, and may briefly map twice that.
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let address_space = getrlimit(Resource::As).current;
    let address_space = address_space.map(|limit| limit.saturating_sub((cores + 1) * (64 << 20)));
    let data = getrlimit(Resource::Data).current.map(|limit| (limit, "the limit on data"));
    data.into_iter().chain(address_space.map(|limit| (limit, "the limit on address space")))
}

#[cfg(not(unix))]
fn own_limits() -> impl Iterator<Item = (u64, &'static str)> {
    std::iter::empty()
}

/// Leaves some descriptors for the store, other replicas and the metrics.
pub fn affordable_connections() -> u64 {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return files.saturating_sub(32 + files / 32).max(files / 2);
    }
    u64::MAX
}

/// The lowest memory limit of the process's cgroup and those above it. `membership` is the
/// text of `/proc/self/cgroup`, and `root` is where cgroups are mounted.
fn cgroup_limit(membership: &str, root: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, files): (_, &[&str]) = match controllers {
            // Above `memory.high`, the process is slowed almost to a halt.
            "" => (root.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (root.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let groups = Path::new(group).ancestors().map(|group| mount.join(group));
        let paths = groups.flat_map(|group| files.iter().map(move |file| group.join(file)));
        paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).min()
    };
    membership.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_above_the_process_counts_in_both_versions() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/memory.max", "1000\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/c/memory.max", "2000\n"),
            ("a/d/memory.high", "500\n"),
            ("memory/memory.limit_in_bytes", "3000\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_limit("0::/a/b/c\n", root.path()), Some(1000));
        assert_eq!(cgroup_limit("0::/a/d\n", root.path()), Some(500));
        // In a container, the named group is mounted as the root.
        assert_eq!(cgroup_limit("5:cpu:/x\n4:memory:/docker/x\n", root.path()), Some(3000));
        assert_eq!(cgroup_limit("0::/\n", root.path()), None);
    }
}
