//! The processes above this one, with their command lines.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith_model::text;

pub(crate) struct Process {
    id: u32,
    parent_id: u32,
    program: String,
    pub(crate) arguments: Vec<String>,
}

impl Process {
    pub(crate) fn own_parent() -> Option<Self> {
        #[cfg(unix)]
        return Self::with_id(std::os::unix::process::parent_id());
        #[cfg(not(unix))]
        None
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        Self::with_id(self.parent_id)
    }

    pub(crate) fn is_called(&self, start: &str) -> bool {
        match self.program.rsplit_once('/') {
            Some((_, name)) => name.starts_with(start),
            None => self.program.starts_with(start),
        }
    }

    /// Only Linux tells.
    pub(crate) fn working_directory(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.id)).ok()
    }

    fn with_id(id: u32) -> Option<Self> {
        if cfg!(target_os = "linux") { Self::from_proc(id) } else { Self::from_ps(id) }
    }

    fn from_proc(id: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let parent_id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        let line = text::lossy(fs::read(format!("/proc/{id}/cmdline")).ok()?);
        Self::new(id, parent_id.trim(), &mut line.split_terminator('\0'))
    }

    /// `ps` joins the words with spaces, so a program with one in its path is not recognised.
    fn from_ps(id: u32) -> Option<Self> {
        let mut ps = Command::new("ps");
        ps.args(["-ww", "-o", "ppid=", "-o", "args=", "-p", &id.to_string()]);
        let line = text::lossy(ps.output().ok()?.stdout);
        let mut words = line.split_whitespace();
        Self::new(id, words.next()?, &mut words)
    }

    fn new(id: u32, parent_id: &str, words: &mut dyn Iterator<Item = &str>) -> Option<Self> {
        let parent_id = parent_id.parse().ok()?;
        let program = words.next()?.to_owned();
        let mut arguments = Vec::new();
        for word in words {
            arguments.push(word.to_owned());
        }
        Some(Self { id, parent_id, program, arguments })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn ps_tells_of_a_process_what_proc_does() {
        let line =
            |process: &Process| format!("{} {}", process.program, process.arguments.join(" "));
        let from_ps = Process::from_ps(std::process::id()).unwrap();
        let from_proc = Process::from_proc(std::process::id()).unwrap();
        assert_eq!(from_ps.parent_id, std::os::unix::process::parent_id());
        assert_eq!(from_ps.parent_id, from_proc.parent_id);
        assert_eq!(line(&from_ps).trim_end(), line(&from_proc).trim_end());
    }
}
