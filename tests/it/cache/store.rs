//! A cache that is damaged, full or unwritable makes a build slower, and never wrong.

use std::fs;
use std::path::PathBuf;

use kernelsmith::report::Format;
use kernelsmith::{Backend, Options};

use crate::cuda::{FILL, ptx};
use crate::support::{Project, assert_has, jobs};

fn entries(project: &Project) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(project.cache()).sort_by_file_name().into_iter().flatten();
    all.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn entries_that_are_truncated_altered_or_swapped_are_misses_and_are_rewritten() {
    /// Makes a damaged entry from the entry's bytes and the next entry's.
    type Damage = fn(Vec<u8>, Vec<u8>) -> Vec<u8>;
    let project = Project::cuda(FILL);
    let sound = project.image(&project.passes(), Format::Fatbin);
    let damages: [Damage; 4] = [
        |own, _| own[..own.len() / 2].to_vec(),
        |mut own, _| {
            let middle = own.len() / 2;
            own[middle] ^= 1;
            own
        },
        |_, _| Vec::new(),
        |_, neighbour| neighbour,
    ];
    for damage in damages {
        let files = entries(&project);
        let contents: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
        for (at, file) in files.iter().enumerate() {
            fs::write(file, damage(contents[at].clone(), contents[(at + 1) % files.len()].clone()))
                .unwrap();
        }
        let report = project.passes();
        assert!(jobs(&report) == (1, 0) && project.image(&report, Format::Fatbin) == sound);
        assert_eq!(jobs(&project.passes()), (0, 1));
    }
}

#[test]
fn a_cache_that_is_off_or_cannot_be_written_only_makes_the_build_compile_again() {
    let project = Project::cuda(FILL);
    for (variable, value) in [
        ("KERNELSMITH_CACHE", "off"),
        ("KERNELSMITH_CACHE_DIR", "/proc/read-only"),
        ("KERNELSMITH_CACHE_DIR", "kernels/k.cu"),
    ] {
        for _ in 0..2 {
            let report = project.build().env(variable, value).try_run().unwrap();
            assert!(jobs(&report) == (1, 0) && report.notices.is_empty());
        }
    }
    assert!(!project.cache().exists());
}

#[test]
fn the_default_place_is_the_user_s_cache_folder() {
    let project = Project::cuda(FILL);
    let mut build = kernelsmith::Build::new();
    build.standalone(&project.root, project.out_dir()).dir("kernels");
    build.env("KERNELSMITH_CACHE_DIR", "").env("XDG_CACHE_HOME", "").env("HOME", &project.home);
    build.try_run().unwrap();
    assert!(project.home.join(".cache/kernelsmith/v1").is_dir());
}

#[test]
fn eviction_keeps_to_the_cap_spares_what_was_used_last_and_touches_no_other_file() {
    let project = Project::cuda(FILL);
    let foreign = ["../cache/notes.txt", "../cache/v1/ab/notes.txt", "../cache/v2/ab/entry"];
    for file in foreign {
        project.write(file, vec![0; 100_000]);
    }
    let size = || {
        entries(&project).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() - 300_000
    };
    project.passes();
    let cap = size() * 2;
    let build = |value: u32| {
        let mut build = project.build();
        build.options(Backend::Cuda, Options::new().define("VALUE", value));
        jobs(&build.env("KERNELSMITH_CACHE_SIZE", cap.to_string()).try_run().unwrap())
    };
    assert_eq!([1, 2, 3, 4, 4, 1].map(build), [(1, 0), (1, 0), (1, 0), (1, 0), (0, 1), (1, 0)]);
    assert!(size() <= cap && foreign.iter().all(|file| project.root.join(file).exists()));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn eight_builds_share_one_cache_while_it_evicts() {
    let home = Project::new();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let project = home.sibling(&number.to_string());
            scope.spawn(move || {
                for round in 0..3 {
                    let value = (4000 + (number + round) % 4).to_string();
                    project.write("kernels/k.cu", FILL.replace("1111", &value)).policy("");
                    let report =
                        project.build().env("KERNELSMITH_CACHE_SIZE", "200K").try_run().unwrap();
                    assert_has(ptx(&project, &report), &[&value]);
                }
            });
        }
    });
}
