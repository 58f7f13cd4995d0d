//! Divides kernels that no text separates, such as the instances of one template.
//!
//! Every slice has the same functions. In each, `if constexpr` on a hash of a kernel's signature
//! leaves the body to one slice. In the others the kernel is hollow, and is cut from the PTX.

use kernelsmith_model::{SortedMap, sorted};
use kernelsmith_nvidia::ptx::Module;

/// All that a hollow kernel holds.
pub(crate) const HOLLOW: &str = "// in another slice";
/// The most bytes of PTX that come after [`HOLLOW`] in a kernel.
const EPILOGUE: usize = 200;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub struct Slice {
    pub index: u64,
    pub count: u64,
}

impl Slice {
    /// What must come before the first kernel: FNV-1a, and a last mix for its low bits. `device` is
    /// what `__device__` becomes.
    pub fn prelude(device: &str) -> String {
        format!(
            "{device} constexpr unsigned __kernelsmith_hash(const char *text) {{
                unsigned hash = 2166136261u;
                while (*text) hash = (hash ^ static_cast<unsigned char>(*text++)) * 16777619u;
                return (hash ^ hash >> 15) * 2246822519u >> 13;
            }}\n"
        )
    }

    /// A kernel's `body`, braces included, for this slice. No line moves.
    pub fn guarded(self, body: &str) -> String {
        let Self { index, count } = self;
        format!(
            "{{ if constexpr (__kernelsmith_hash(__PRETTY_FUNCTION__) % {count} != {index}) \
             asm volatile(\"{HOLLOW}\"); else {body} }}"
        )
    }
}

/// Takes the hollow kernels out of `ptx`, and out of the `facts` that were read from it.
pub fn without_hollow_kernels(ptx: &str, facts: &mut Module) -> String {
    let mut spans = Vec::new();
    for entry in facts.spans.as_slice() {
        spans.push(entry);
    }
    sorted::sort_by_key(&mut spans, |(_, span)| span.start);
    let mut kept = String::new();
    let mut kept_spans = Vec::new();
    let mut copied = 0;
    for &(symbol, span) in &spans {
        kept.push_str(ptx.get(copied..span.start).unwrap_or_default());
        copied = span.end;
        let text = &ptx[span.clone()];
        if !is_hollow(text) {
            kept_spans.push((symbol.clone(), kept.len()..kept.len() + text.len()));
            kept.push_str(text);
        }
    }
    facts.spans = SortedMap::from_iter(kept_spans);
    facts.kernels.retain(|kernel| facts.spans.contains_key(&kernel.symbol));
    facts.looping.retain(|symbol| facts.spans.contains_key(symbol));
    kept + &ptx[copied..]
}

fn is_hollow(kernel: &str) -> bool {
    let epilogue = kernel.get(kernel.len().saturating_sub(EPILOGUE)..);
    epilogue.is_some_and(|epilogue| epilogue.contains(HOLLOW))
}

#[cfg(test)]
mod tests {
    use kernelsmith_nvidia::ptx;

    use super::*;

    #[test]
    fn hollow_kernels_leave_no_trace() {
        let kernel = |name: &str, code: &str| {
            format!(".visible .entry {name}()\n{{\n\t{code}\n\tret;\n}}\n")
        };
        let read = |text: &str| ptx::read(text, &|_| false).unwrap();
        let head = ".version 9.0\n";
        let hollow = |name| kernel(name, HOLLOW);
        let [b, d] = ["b", "d"].map(|name| kernel(name, "trap;"));
        let text = [head, &hollow("a"), &b, &hollow("c"), &d, &hollow("e")].concat();
        let mut facts = read(&text);
        let cut = without_hollow_kernels(&text, &mut facts);
        assert_eq!(cut, [head, &b, &d].join("\n") + "\n");
        assert_eq!(facts, read(&cut));
    }
}
