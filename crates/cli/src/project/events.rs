//! Follows the file that builds append their events to.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use kernelsmith_model::protocol::Event;
use kernelsmith_model::text;

/// Yields the events so far, and more on a later call.
pub(crate) struct Events {
    file: BufReader<File>,
    /// A line that its writer has not finished.
    partial: Vec<u8>,
}

impl Events {
    pub(crate) fn follow(file: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(file)?;
        Ok(Self { file: BufReader::new(file), partial: Vec::new() })
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while self.file.read_until(b'\n', &mut self.partial).is_ok()
            && self.partial.ends_with(b"\n")
        {
            // A newer kernelsmith may send events that this one does not know.
            let line = text::lossy(std::mem::take(&mut self.partial));
            if let Ok(event) = Event::parse(&line) {
                return Some(event);
            }
        }
        None
    }
}
