//! Reads the figures of Intel's GPU compiler: from a zebin's `.ze_info`, and from ocloc's log.

use elf::ElfBytes;
use elf::endian::LittleEndian;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Kernel, SortedMap};

/// The kernels of a zebin, by symbol, with figures per work-item. `register_bytes` is the size of
/// one of the device's registers, in which older compilers count spills, and only in their `log`.
pub fn read(
    zebin: &[u8],
    log: &str,
    register_bytes: u32,
) -> Result<SortedMap<String, Kernel>, Malformed> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(zebin).map_err(Malformed::new)?;
    let section = file.section_header_by_name(".ze_info").map_err(Malformed::new)?;
    let section = section.ok_or_else(|| Malformed::new("the binary has no `.ze_info`"))?;
    let info = String::from_utf8_lossy(file.section_data(&section).map_err(Malformed::new)?.0);
    let spilled = spilled_registers(log)?;
    let mut kernels = Vec::new();
    for entry in &entries(&info) {
        let spills =
            spilled.get(entry.name).map_or(0, |count| count.saturating_mul(register_bytes));
        if let Some(kernel) = entry.kernel(spills) {
            kernels.push((entry.name.to_owned(), kernel));
        }
    }
    Ok(SortedMap::from_iter(kernels))
}

/// How many registers each kernel spills, by its symbol.
fn spilled_registers(log: &str) -> Result<SortedMap<&str, u32>, Malformed> {
    let mut counts = Vec::new();
    for line in log.lines() {
        if !line.contains(" spill") {
            continue;
        }
        let Some(count) = note_on_spills(line) else {
            return Err(Malformed(format!("a note on spills cannot be read: {line}")));
        };
        counts.push(count);
    }
    Ok(SortedMap::from_iter(counts))
}

/// Reads `warning: kernel k  compiled SIMD16 allocated 128 regs and spilled around 526`.
fn note_on_spills(line: &str) -> Option<(&str, u32)> {
    let (_, rest) = line.split_once("kernel ")?;
    let symbol = rest.split(' ').next()?;
    let (_, count) = rest.split_once(" spilled around ")?;
    Some((symbol, count.split(' ').next()?.trim().parse().ok()?))
}

/// The keys and values of one table.
type Values<'a> = SortedMap<&'a str, &'a str>;

/// One item of `kernels`.
#[derive(Default)]
struct Entry<'a> {
    name: &'a str,
    environment: Values<'a>,
    buffers: Vec<Values<'a>>,
}

/// `.ze_info` is YAML as LLVM writes it: a key on each line, and two spaces for each level.
fn entries(info: &str) -> Vec<Entry<'_>> {
    let mut entries = Vec::<Entry<'_>>::new();
    let mut table = "";
    let mut is_in_kernels = false;
    for line in info.lines() {
        if !is_in_kernels {
            is_in_kernels = line.trim_end() == "kernels:";
            continue;
        }
        if !line.starts_with(' ') {
            break;
        }
        let content = line.trim_start_matches([' ', '-']);
        let level = (line.len() - content.len()) / 2;
        let starts_item = line.trim_start().starts_with('-');
        let Some((key, value)) = content.split_once(':') else { continue };
        let value = value.trim().trim_matches(['\'', '"']);
        if level == 2 && starts_item {
            entries.push(Entry::default());
        }
        let Some(entry) = entries.last_mut() else { continue };
        match (level, table) {
            (2, _) if key == "name" => entry.name = value,
            (2, _) => table = key,
            (_, "execution_env") => {
                entry.environment.insert(key, value);
            }
            (_, "per_thread_memory_buffers") => {
                if starts_item {
                    entry.buffers.push(Values::new());
                }
                if let Some(buffer) = entry.buffers.last_mut() {
                    buffer.insert(key, value);
                }
            }
            _ => {}
        }
    }
    entries
}

impl Entry<'_> {
    /// Sizes are per hardware thread, which runs `simd_size` work-items, unless a buffer says otherwise.
    fn kernel(&self, logged_spill_bytes: u32) -> Option<Kernel> {
        let stated = |key| number(&self.environment, key);
        let width = stated("simd_size")?;
        let registers = stated("grf_count")?;
        if width == 0 || registers == 0 {
            return None;
        }
        let spill_bytes = match stated("spill_size")? {
            0 => logged_spill_bytes,
            bytes => bytes,
        };
        Some(Kernel {
            registers: Some(registers),
            spill_bytes: Some(spill_bytes.div_ceil(width)),
            stack_bytes: self.stack_bytes(width),
            shared_bytes: stated("slm_size"),
            barriers: stated("barrier_count"),
            wavefront_size: Some(width),
            ..Kernel::default()
        })
    }

    fn stack_bytes(&self, width: u32) -> Option<u32> {
        let mut total: u32 = 0;
        for buffer in &self.buffers {
            let is_per_item = buffer.get("is_simt_thread") == Some(&"true");
            let size = number(buffer, "size")?;
            total = total.checked_add(if is_per_item { size } else { size.div_ceil(width) })?;
        }
        Some(total)
    }
}

/// A key that is left out has the value 0. `None` if the value is no number.
fn number(values: &Values<'_>, key: &str) -> Option<u32> {
    match values.get(key) {
        Some(value) => value.parse().ok(),
        None => Some(0),
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::samples::zebin;
    use kernelsmith_testing::vendor::Recording;

    use super::*;

    #[test]
    fn figures_are_per_work_item_whichever_way_the_device_keeps_a_stack() {
        for (device, register_bytes) in [("acm-g10", 32), ("pvc", 64)] {
            let Recording { file, log } = zebin(device);
            let kernels = read(&file, &log, register_bytes).unwrap();
            let live = &kernels["live"];
            let indexed = &kernels["indexed"];
            assert_eq!((live.registers, live.wavefront_size), (Some(128), Some(16)), "{device}");
            assert!(
                live.spill_bytes > Some(100) && live.spill_bytes <= live.stack_bytes,
                "{device}"
            );
            let figures = (indexed.spill_bytes, indexed.stack_bytes, indexed.shared_bytes);
            assert_eq!(figures, (Some(0), Some(2048), Some(512)), "{device}");
            assert!(read(&file, &log.replace("around", "about"), register_bytes).is_err());
        }
    }
}
