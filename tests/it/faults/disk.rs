//! Full disks and permissions. A user namespace gives any user a disk of their own, and takes from
//! root the right to bypass permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::script;
use crate::cuda::FILL;
use crate::support::{Project, Run, assert_has, output_of};

/// `script` under `unshare` with these arguments.
fn unshared(script: &Command, arguments: &[&str]) -> Command {
    let mut unshare = Command::new("unshare");
    unshare
        .args(arguments)
        .arg(script.get_program())
        .current_dir(script.get_current_dir().unwrap());
    unshare.envs(script.get_envs().filter_map(|(name, value)| Some((name, value?))));
    unshare
}

/// The generated code and all that it embeds, unless there is no generated code.
fn embedded(out_dir: &Path) -> Option<Vec<Vec<u8>>> {
    let code = fs::read(out_dir.join("kernels.rs")).ok()?;
    let images = walkdir::WalkDir::new(out_dir.join("kernelsmith/kernels/images")).min_depth(1);
    let images = images.sort_by_file_name().into_iter();
    Some(images.map(|file| fs::read(file.unwrap().path()).unwrap()).chain([code]).collect())
}

/// Builds on a disk of `KIB`, and again once that has grown.
const ON_A_SMALL_DISK: &str = r#"
    set -e; cd ..; rm -rf disk full grown; mkdir disk; mount -t tmpfs -o size=${KIB}k none disk
    for state in full grown; do
        mkdir -p disk/out; (cd app; "$0") > /dev/null 2> $state.log || echo "status $?" >> $state.log
        cp -r disk/out $state
        mount -o remount,size=200m disk
    done"#;

#[test]
#[ignore = "slow: scripts/slow"]
fn a_disk_that_fills_at_any_point_is_a_clear_error_or_harmless() {
    let project = Project::cuda(FILL);
    let out_dir = project.out_dir();
    let home = &project.home;
    let script = script(&project, &out_dir);
    output_of(&mut script());
    let right = embedded(&out_dir);
    assert!(right.is_some());

    let passes_on = |kib: u32, is_cached: bool| {
        let mut build = unshared(&script(), &["-rm", "sh", "-c", ON_A_SMALL_DISK]);
        build.env("KIB", kib.to_string()).env("OUT_DIR", home.join("disk/out"));
        if !is_cached {
            build.env("KERNELSMITH_CACHE_DIR", home.join("disk/cache"));
        }
        output_of(&mut build);
        let log = project.read("../full.log");
        let has_failed = !log.is_empty();
        assert!(!has_failed || log.starts_with("error[") && log.ends_with("status 1\n"), "{log}");
        let expected = if has_failed { &None } else { &right };
        assert!(embedded(&home.join("full")) == *expected, "on {kib} KiB");
        assert!(embedded(&home.join("grown")) == right, "after {kib} KiB");
        !has_failed
    };
    // Bisecting on the disk's size makes later and later writes fail, up to the last one.
    for (is_cached, plenty) in [(false, 8192), (true, 256)] {
        let mut short = 0;
        let mut enough = plenty;
        while enough - short > 4 {
            let between = u32::midpoint(short, enough);
            *if passes_on(between, is_cached) { &mut enough } else { &mut short } = between;
        }
        assert!(short > 0 && enough < plenty, "{short} KiB fail, and {enough} pass");
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
#[ignore = "slow: scripts/slow"]
fn read_only_sources_and_a_read_only_home_work() {
    let project = Project::cuda(FILL);
    project.write("kernels/linked.cu", FILL).write("../home/.profile", "");
    project.policy("[[source]]\nfiles = 'kernels/linked.cu'\nlink = true");
    let out_dir = project.out_dir();
    let script = script(&project, &out_dir)();
    let read_only =
        "set -e; for folder in ../app ../home; do mount --bind -o ro $folder $folder; done
                     cd ../app; if touch new; then exit 1; fi; exec \"$0\"";
    let mut build = unshared(&script, &["-rm", "sh", "-c", read_only]);
    build.env("HOME", project.home.join("home"));
    build.env_remove("KERNELSMITH_CACHE_DIR").env_remove("XDG_CACHE_HOME");
    let printed = Run::of(&mut build).succeeded().stdout;
    assert!(!printed.contains("cargo:warning"), "{printed}");
    assert!(embedded(&out_dir).is_some() && out_dir.join("libkernels.a").exists());
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_input_without_read_permission_is_an_error_even_when_it_is_cached() {
    let project = Project::cuda("#include \"../h.cuh\"");
    project.write("h.cuh", FILL).write("kernels/more/k.cu", "");
    let out_dir = project.out_dir();
    let mut build = unshared(&script(&project, &out_dir)(), &["--user"]);
    for path in ["kernels/k.cu", "h.cuh", "kernels/more", "kernelsmith.toml"] {
        set_mode(&project.root.join(path), 0);
        let printed = Run::of(&mut build).failed().text;
        set_mode(&project.root.join(path), 0o755);
        assert_has(printed, &["error[", path, "Permission denied"]);
        assert!(embedded(&out_dir).is_none());
        output_of(&mut build);
        assert!(embedded(&out_dir).is_some());
    }
}
