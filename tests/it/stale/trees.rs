//! Random trees of headers, flags, links and variables, and random edits to them.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::cargo::{backdate, repoint};
use crate::support::Project;

/// A header includes only later ones, so there is no cycle.
const NAMES: [&str; 3] = ["a.h", "sub/b.h", "c.h"];
const FOLDERS: [&str; 6] = ["kernels", "one", "two", "three", ".", "../outside"];
/// `link` leads to one of the folders.
const SEARCHED: [&str; 7] = ["one", "two", "three", ".", "../outside", "link", "absent"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    Cuda,
    Hip,
    OpenCl,
    /// OpenCL as source, which kernelsmith preprocesses itself.
    Text,
    Glsl,
}

pub(super) struct Tree<'a> {
    project: &'a Project,
    language: Language,
    rng: Rng,
    /// Whether `__has_include` may take a macro, which rules a direct hit out.
    computes_names: bool,
    pub(super) cpath: &'static str,
    pub(super) history: Vec<String>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(project: &'a Project, language: Language, seed: u64) -> Self {
        let rng = Rng::with_seed(seed * 8 + language as u64);
        let computes_names = seed % 3 == 2 && !matches!(language, Language::Text | Language::Glsl);
        let mut tree =
            Self { project, language, rng, computes_names, cpath: "absent", history: Vec::new() };
        for folder in FOLDERS.iter().chain(&["last", "../spare"]) {
            fs::create_dir_all(project.root.join(folder).join("sub")).unwrap();
        }
        // The last folder of the search has every header, so most builds succeed.
        for (at, name) in NAMES.iter().enumerate() {
            project.write(&format!("last/{name}"), tree.header(at));
        }
        repoint(&project.root.join("link"), "one");
        tree.write_source();
        tree.write_settings();
        for _ in 0..3 {
            tree.edit(true);
        }
        tree
    }

    /// With `may_hide`, a file may also be rewritten in place with its old mtime, which Cargo cannot see.
    pub(super) fn edit(&mut self, may_hide: bool) {
        let at = self.rng.usize(..NAMES.len());
        let file = self.place(at);
        let other = self.place(at);
        let text = self.header(at);
        let is_file = file.is_file();
        let spare = self.project.home.join(format!("spare/{}.h", self.history.len()));
        let what = match self.rng.u8(..12) {
            0 => {
                self.write_settings();
                format!("settings {}", self.project.read("kernelsmith.toml"))
            }
            1 => {
                self.cpath = self.pick(&SEARCHED);
                format!("CPATH={}", self.cpath)
            }
            2 => {
                let target = self.pick(&["one", "two", "three"]);
                repoint(&self.project.root.join("link"), target);
                format!("link -> {target}")
            }
            3 | 4 if is_file => fs::remove_file(&file).map(|()| "remove".to_owned()).unwrap(),
            5 => {
                fs::write(&spare, text).unwrap();
                backdate(&spare);
                repoint(&file, &spare);
                "link to an old file".to_owned()
            }
            6 | 7 => {
                fs::write(&spare, text).unwrap();
                backdate(&spare);
                fs::rename(&spare, &file).map(|()| "move an old file over".to_owned()).unwrap()
            }
            8 if other.is_file() && !is_file => {
                fs::copy(&other, &file).unwrap();
                let modified = other.metadata().unwrap().modified().unwrap();
                fs::File::open(&file).unwrap().set_modified(modified).unwrap();
                format!("cp -p {}", other.display())
            }
            9 if may_hide => {
                fs::write(&file, text).unwrap();
                backdate(&file);
                "write with an old mtime".to_owned()
            }
            _ => fs::write(&file, text).map(|()| "write".to_owned()).unwrap(),
        };
        self.history.push(format!("{what} ({})", file.display()));
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn place(&mut self, at: usize) -> PathBuf {
        let folder = self.pick(&FOLDERS);
        self.project.root.join(folder).join(NAMES[at])
    }

    fn header(&mut self, at: usize) -> String {
        let once =
            if self.language != Language::Glsl && self.rng.bool() { "#pragma once\n" } else { "" };
        let mut text = format!("{once}#undef V{at}\n#define V{at} {}\n", self.rng.u32(1000..9999));
        if at + 1 < NAMES.len() && self.rng.bool() {
            let next = self.rng.usize(at + 1..NAMES.len());
            text += &self.include(next);
        }
        text
    }

    fn include(&mut self, at: usize) -> String {
        let prefix = self.pick(&["", "", "", "../two/", "../link/", "./"]);
        let name = if self.rng.bool() {
            format!("\"{prefix}{}\"", NAMES[at])
        } else {
            format!("<{prefix}{}>", NAMES[at])
        };
        match self.rng.u8(..3) {
            _ if self.language == Language::Glsl => format!("#include \"{}\"\n", NAMES[at]),
            0 if self.computes_names => {
                format!("#undef N\n#define N {name}\n#if __has_include(N)\n#include N\n#endif\n")
            }
            1 if self.language != Language::Text => {
                format!("#if HAS({name})\n#include {name}\n#endif\n")
            }
            _ if prefix.starts_with("..") => {
                format!("#if __has_include({name})\n#include {name}\n#endif\n")
            }
            _ => format!("#include {name}\n"),
        }
    }

    fn write_source(&mut self) {
        let (file, start, kernel) = match self.language {
            Language::Cuda => ("k.cu", "", "__global__ void k(int* p)"),
            Language::Hip => ("k.hip", "", "__attribute__((global)) void k(int* p)"),
            Language::OpenCl | Language::Text => ("k.cl", "", "kernel void k(global int* p)"),
            Language::Glsl => (
                "k.comp",
                "#version 450\n",
                "layout(binding = 0) buffer B { int p[]; };\nvoid main()",
            ),
        };
        let mut text = start.to_owned();
        if !matches!(self.language, Language::Text | Language::Glsl) {
            text += "#define HAS(name) __has_include(name)\n";
        }
        for at in [0, 1, 2, self.rng.usize(..3)] {
            text += &self.include(at);
        }
        for at in 0..NAMES.len() {
            write!(text, "#ifndef V{at}\n#define V{at} 0\n#endif\n").unwrap();
        }
        self.project.write(
            &format!("kernels/{file}"),
            text + kernel + " { p[0] = V0; p[1] = V1; p[2] = V2; }\n",
        );
    }

    fn write_settings(&mut self) {
        let (table, response_file) = match self.language {
            Language::Cuda => ("[cuda]\ntargets = 'sm_80'", Some("--options-file=flags.rsp")),
            Language::Hip => ("[hip]\ntargets = 'gfx90a'", Some("@flags.rsp")),
            Language::OpenCl => ("[opencl]", Some("@flags.rsp")),
            Language::Text => ("[opencl]\ntargets = 'source'", None),
            Language::Glsl => ("[vulkan]", None),
        };
        let include = self.pick(&SEARCHED);
        let mut flags = vec![format!("-I{}", self.pick(&SEARCHED))];
        if let Some(flag) = response_file {
            let option = self.pick(&["-I", "-isystem "]);
            self.project.write("flags.rsp", format!("{option}{}", self.pick(&SEARCHED)));
            flags.extend([flag, "-isystem", "last"].map(String::from));
            if self.rng.u8(..4) == 0 {
                flags.extend(["-include", "c.h"].map(String::from));
            }
        } else {
            flags.push("-Ilast".to_owned());
        }
        self.project.write(
            "kernelsmith.toml",
            format!("{table}\ninclude = '{include}'\nflags = {flags:?}\n"),
        );
    }
}
