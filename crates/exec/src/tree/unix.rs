//! A command with all its descendants. Killing a compiler driver alone would leave its tools running.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A process group that is killed when this is dropped, or when our process dies, even by `SIGKILL`.
///
/// Its leader is a shell that waits for a pipe from us to close, and then kills the group.
pub(super) struct Tree(Option<Child>);

impl Tree {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let leader = Command::new("/bin/sh")
            .arg("-c")
            .arg("read -r _; kill -s KILL 0")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let tree = Self(leader.ok());
        if let Some(leader) = &tree.0 {
            command.process_group(leader.id().cast_signed());
        }
        Ok((command.spawn()?, tree))
    }

    /// A server that is meant to stay has left the group, so the rest is always killed.
    pub(super) fn end(self, _was_stopped: bool) {
        drop(self);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        if let Some(leader) = &mut self.0 {
            leader.wait().ok();
        }
    }
}
