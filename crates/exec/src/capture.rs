//! Collecting what a command prints, within a bound.
//!
//! It goes through a pipe: a file on a full disk would lose a warning without a word.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use kernelsmith_model::{limits, text};

/// A marker ends the stream, since a server that the command has started may hold the pipe open.
const END: &[u8] = b"\0kernelsmith: end of output\0";
/// The bytes kept from each end of an output that is too long.
const KEPT: usize = 64 << 10;

pub(crate) struct Capture {
    writer: PipeWriter,
    is_ending: Arc<AtomicBool>,
    reader: JoinHandle<io::Result<Printed>>,
}

#[derive(Default)]
struct Printed {
    bytes: Vec<u8>,
    /// The number of bytes dropped after the first [`KEPT`].
    left_out: usize,
}

impl Capture {
    pub(crate) fn start() -> io::Result<Self> {
        let (pipe, writer) = io::pipe()?;
        let is_ending = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&is_ending);
        let reader = thread::Builder::new().spawn(move || collect(pipe, &flag))?;
        Ok(Self { writer, is_ending, reader })
    }

    /// A stream for the command to print to.
    pub(crate) fn stream(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// The output so far, and whether it is complete. An incomplete output has only its start and
    /// end.
    pub(crate) fn finish(mut self) -> io::Result<(String, bool)> {
        self.is_ending.store(true, Ordering::SeqCst);
        self.writer.write_all(END)?;
        let Printed { mut bytes, left_out } = match self.reader.join() {
            Ok(printed) => printed?,
            Err(cause) => panic::resume_unwind(cause),
        };
        if left_out > 0 {
            let gap = format!("\n[… {} MiB of output left out …]\n", left_out >> 20);
            let end = bytes.split_off(KEPT);
            bytes.extend_from_slice(gap.as_bytes());
            bytes.extend_from_slice(&end);
        }
        Ok((text::lossy(bytes).replace("\r\n", "\n"), left_out == 0))
    }
}

fn collect(mut pipe: PipeReader, is_ending: &AtomicBool) -> io::Result<Printed> {
    let mut printed = Printed::default();
    let mut chunk = vec![0; KEPT];
    loop {
        let count = match pipe.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) => return Ok(printed),
            read => read?,
        };
        let bytes = &mut printed.bytes;
        let unsearched = bytes.len().saturating_sub(END.len());
        bytes.extend_from_slice(&chunk[..count]);
        if is_ending.load(Ordering::SeqCst)
            && let Some(at) = text::find(&bytes[unsearched..], END)
        {
            bytes.truncate(unsearched + at);
            return Ok(printed);
        }
        if printed.left_out > 0 || bytes.len() as u64 > limits::OUTPUT_BYTES {
            printed.left_out += bytes.drain(KEPT..bytes.len() - KEPT).len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_ends_with_the_command_though_another_still_holds_the_stream() {
        let capture = Capture::start().unwrap();
        let mut held = capture.stream().unwrap();
        let text = "a line\n".repeat(KEPT);
        held.write_all(text.as_bytes()).unwrap();
        assert_eq!(capture.finish().unwrap(), (text, true));
    }
}
