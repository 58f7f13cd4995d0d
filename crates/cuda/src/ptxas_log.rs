//! Reads what `ptxas -v` says about each function.

use std::collections::HashMap;

use kernelsmith_backend::Spills;

/// The figures in a log. Those on a line that cannot be parsed are missing, never zero.
#[derive(Debug, Default, PartialEq)]
pub struct PtxasLog<'a> {
    /// Each function's first entry.
    first: HashMap<&'a str, Properties>,
    /// By kernel and function, the entries that follow that kernel's. When it compiles a whole
    /// program, ptxas gives each kernel its own copy of a callee, with spills of its own.
    under: HashMap<(&'a str, &'a str), Properties>,
    usage: HashMap<&'a str, Usage>,
}

/// A function's own share of memory, from the line after `Function properties for …`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Properties {
    pub frame_bytes: Option<u32>,
    pub spills: Option<Spills>,
}

impl Properties {
    fn read(line: &str) -> Self {
        let spills = match (figure(line, "bytes spill stores"), figure(line, "bytes spill loads")) {
            (Some(stores), Some(loads)) => Some(Spills { stores, loads }),
            _ => None,
        };
        Self { frame_bytes: figure(line, "bytes stack frame"), spills }
    }
}

/// A kernel's `Used …` line. ptxas leaves out a size that is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub stack_bytes: Option<u32>,
}

impl<'a> PtxasLog<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut log = Self::default();
        let mut kernel = "";
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let Some((_, message)) = line.split_once(": ") else { continue };
            if let Some(quoted) = message.strip_prefix("Compiling entry function '") {
                kernel = quoted.split('\'').next().unwrap_or_default();
            } else if let Some(function) = message.strip_prefix("Function properties for ") {
                let properties = Properties::read(lines.clone().next().unwrap_or_default());
                log.first.entry(function.trim()).or_insert(properties);
                log.under.insert((kernel, function.trim()), properties);
            } else if let Some(figures) = message.strip_prefix("Used ") {
                log.usage.entry(kernel).or_insert(Usage {
                    registers: figure(figures, "registers"),
                    shared_bytes: figure(figures, "bytes smem"),
                    stack_bytes: figure(figures, "bytes cumulative stack size"),
                });
            }
        }
        log
    }

    /// The properties of a function that is compiled once.
    pub(crate) fn properties(&self, function: &str) -> Properties {
        self.first.get(function).copied().unwrap_or_default()
    }

    /// The properties of one kernel's copy of a function, if the log lists that copy.
    pub(crate) fn properties_under(&self, kernel: &str, function: &str) -> Option<Properties> {
        self.under.get(&(kernel, function)).copied()
    }

    pub(crate) fn usage(&self, kernel: &str) -> Usage {
        self.usage.get(kernel).copied().unwrap_or_default()
    }
}

/// The number before `unit`, in a list such as `8 bytes stack frame, 4 bytes spill stores`.
fn figure(list: &str, unit: &str) -> Option<u32> {
    for item in list.split(',') {
        if let Some(number) = item.trim().strip_suffix(unit)
            && let Ok(number) = number.trim().parse()
        {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::nvcc::{assemble, ptx_of};
    use kernelsmith_testing::with;

    use super::*;

    #[test]
    fn a_later_log_may_have_new_lines_and_figures() {
        let ptx = ptx_of("calls", "-arch=sm_90");
        let log = assemble(&ptx, "-arch=sm_90").log;
        let later = with("ptxas info    : Novel pass took 7 ms\n", "ptxas info", &log)
            .replace(" registers, ", " registers, 9 novel units, ")
            .replace(" spill loads", " spill loads, 4 bytes novel");
        let later = PtxasLog::read(&later);
        let log = PtxasLog::read(&log);
        assert!(log != PtxasLog::default() && later == log);
    }
}
