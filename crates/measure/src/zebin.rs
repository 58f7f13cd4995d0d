//! Reads the figures of Intel's GPU compiler: from a zebin's `.ze_info`, and from ocloc's log.

use std::collections::HashMap;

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
    let kernel = |entry: Entry<'_>| {
        let spills =
            spilled.get(entry.name).map_or(0, |count| count.saturating_mul(register_bytes));
        Some((entry.name.to_owned(), entry.kernel(spills)?))
    };
    Ok(entries(&info).into_iter().filter_map(kernel).collect())
}

/// Reads each `warning: kernel k  compiled SIMD16 allocated 128 regs and spilled around 526`.
fn spilled_registers(log: &str) -> Result<HashMap<&str, u32>, Malformed> {
    let parse = |line| {
        let (_, rest) = str::split_once(line, "kernel ")?;
        let symbol = rest.split(' ').next()?;
        let (_, count) = rest.split_once(" spilled around ")?;
        Some((symbol, count.split(' ').next()?.trim().parse().ok()?))
    };
    let unclear = |line| Malformed(format!("a note on spills cannot be read: {line}"));
    let notes = log.lines().filter(|line| line.contains(" spill"));
    notes.map(|line| parse(line).ok_or_else(|| unclear(line))).collect()
}

type Values<'a> = HashMap<&'a str, &'a str>;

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
    let lines = info.lines().skip_while(|line| line.trim_end() != "kernels:").skip(1);
    for line in lines.take_while(|line| line.starts_with(' ')) {
        let content = line.trim_start_matches([' ', '-']);
        let level = (line.len() - content.len()) / 2;
        let starts_item = line.trim_start().starts_with('-');
        let Some((key, value)) = content.split_once(':') else { continue };
        let value = value.trim().trim_matches(['\'', '"']);
        entries.extend((level == 2 && starts_item).then(Entry::default));
        let Some(entry) = entries.last_mut() else { continue };
        match (level, table) {
            (2, _) if key == "name" => entry.name = value,
            (2, _) => table = key,
            (_, "execution_env") => drop(entry.environment.insert(key, value)),
            (_, "per_thread_memory_buffers") => {
                entry.buffers.extend(starts_item.then(Values::new));
                entry.buffers.last_mut().map(|buffer| buffer.insert(key, value));
            }
            _ => {}
        }
    }
    entries
}

impl Entry<'_> {
    /// Sizes are per hardware thread, which runs `simd_size` work-items, unless a buffer says otherwise.
    fn kernel(&self, logged_spill_bytes: u32) -> Option<Kernel> {
        let number =
            |values: &Values<'_>, key| values.get(key).map_or(Some(0), |it| it.parse().ok());
        let stated = |key| number(&self.environment, key);
        let width: u32 = stated("simd_size").filter(|width| *width > 0)?;
        let per_item = |buffer: &Values<'_>| {
            let is_per_item = buffer.get("is_simt_thread") == Some(&"true");
            Some(number(buffer, "size")?.div_ceil(if is_per_item { 1 } else { width }))
        };
        let spill_bytes =
            Some(stated("spill_size")?).filter(|it| *it > 0).unwrap_or(logged_spill_bytes);
        Some(Kernel {
            registers: Some(stated("grf_count").filter(|count| *count > 0)?),
            spill_bytes: Some(spill_bytes.div_ceil(width)),
            stack_bytes: self.buffers.iter().try_fold(0, |sum, it| per_item(it)?.checked_add(sum)),
            shared_bytes: stated("slm_size"),
            barriers: stated("barrier_count"),
            wavefront_size: Some(width),
            ..Kernel::default()
        })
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
