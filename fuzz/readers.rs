//! Fuzzes the reader that `READER` names. One program serves all, so it is built and linked once.

#![no_main]

use std::sync::LazyLock;

#[allow(clippy::disallowed_methods)]
static READER: LazyLock<String> = LazyLock::new(|| std::env::var("READER").expect("READER is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kernelsmith_fuzzing::read(&READER, bytes));
