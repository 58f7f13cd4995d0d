//! Reads precompiled PTX, cubins and fatbins.

mod images;
mod machine_code;
mod toolkit_paths;
mod tools;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use kernelsmith_backend::import::{Gap, Imported, Part, Precompiled};
use kernelsmith_backend::installation::identity_of;
use kernelsmith_backend::{Artifact, Probe};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Blob, CudaTarget, Digest, Format, Image, Result, Scrutiny};
use kernelsmith_nvidia::fatbin::{self, FatbinEntry, Kind, Payload};
use kernelsmith_nvidia::{cubin, imports};

use self::images::Ptx;
use self::machine_code::Disassembly;

#[derive(Hash)]
struct ImportKey<'a> {
    format: Format,
    bytes: &'a Blob,
    ptx: Option<&'a Blob>,
    is_foreign: bool,
    is_measured: bool,
    scrutiny: &'a Scrutiny,
    nvdisasm: Option<Digest>,
}

pub(crate) fn import(file: &Precompiled<'_>, probe: &Probe<'_>) -> Result<Imported> {
    let nvdisasm =
        if Disassembly::is_wanted(file.unit) { tools::find("nvdisasm", probe) } else { None };
    let key = ImportKey {
        format: file.format,
        bytes: &file.bytes,
        ptx: file.ptx.as_ref(),
        is_foreign: file.unit.is_foreign,
        is_measured: !probe.config.measure.is_empty(),
        scrutiny: &file.unit.scrutiny,
        nvdisasm: nvdisasm.as_deref().map(identity_of),
    };
    let reader = Reader {
        file,
        probe,
        nvdisasm,
        ptx: Vec::new(),
        names: HashMap::new(),
        cubin_targets: Vec::new(),
        imported: Imported::default(),
    };
    probe.worker.steps().run_and_keep_if(key, || reader.read(), is_settled)
}

/// Whether reading the file again would give no more.
fn is_settled(imported: &Imported) -> bool {
    imported.gaps.iter().all(|gap| *gap == Gap::Uncompiled)
        && !imported.parts.iter().any(|part| Disassembly::has_failed(&part.artifact.image))
}

struct Reader<'a> {
    file: &'a Precompiled<'a>,
    probe: &'a Probe<'a>,
    nvdisasm: Option<PathBuf>,
    /// Each with whether the file has it uncompressed.
    ptx: Vec<(Ptx, bool)>,
    /// The demangled name of each symbol so far.
    names: HashMap<String, String>,
    cubin_targets: Vec<CudaTarget>,
    imported: Imported,
}

impl Reader<'_> {
    fn read(mut self) -> Result<Imported> {
        let Precompiled { format, bytes, ptx, .. } = self.file;
        if let Some(beside) = ptx {
            self.add_ptx(beside, true)?;
        }
        match format {
            Format::Ptx => self.add_ptx(bytes, true)?,
            Format::Cubin => self.add_cubin(&cubin_in(bytes), None, true)?,
            _ => self.add_fatbin(bytes)?,
        }
        for (ptx, is_verbatim) in std::mem::take(&mut self.ptx) {
            let image = ptx.image(self.cubin_targets.contains(&ptx.target.machine_code()));
            self.add_part(image, ptx.text.as_bytes(), is_verbatim);
        }
        Ok(self.imported)
    }

    fn add_fatbin(&mut self, bytes: &[u8]) -> Result<()> {
        let entries = fatbin::read(bytes).map_err(|why| self.file.invalid(why))?;
        self.imported.container = Some(Format::Fatbin);
        let mut buffer = Vec::new();
        // A cubin takes figures from the PTX, so that comes first.
        for kind in [Kind::Ptx, Kind::Cubin] {
            for entry in &entries {
                if entry.kind == kind {
                    self.add_entry(entry, &mut buffer)?;
                }
            }
        }
        if !entries.is_empty() && entries.iter().all(|entry| entry.kind == Kind::Other) {
            self.imported.gaps.push(Gap::Uncompiled);
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &FatbinEntry<'_>, buffer: &mut Vec<u8>) -> Result<()> {
        let is_ptx = entry.kind == Kind::Ptx;
        let bytes = match entry.payload {
            Payload::Plain(bytes) => bytes,
            Payload::Compressed(compressed) => {
                if !compressed.expand_into(buffer).map_err(|why| self.file.invalid(why))? {
                    let Some(bytes) = tools::extract(entry, self.file, self.probe)? else {
                        let gap = if is_ptx { Gap::CompressedPtx } else { Gap::CompressedCubin };
                        self.imported.gaps.push(gap);
                        return Ok(());
                    };
                    *buffer = bytes;
                }
                buffer
            }
        };
        let is_verbatim = matches!(entry.payload, Payload::Plain(_));
        if is_ptx {
            self.add_ptx(bytes, is_verbatim)
        } else {
            self.add_cubin(bytes, Some(entry.target), is_verbatim)
        }
    }

    fn add_ptx(&mut self, bytes: &[u8], is_verbatim: bool) -> Result<()> {
        let ptx = Ptx::read(bytes, &self.file.unit.scrutiny.accesses).map_err(|why| match self
            .file
            .format
        {
            Format::Ptx => self.file.invalid(why),
            _ => self.file.invalid(format_args!("the PTX that goes with it cannot be read: {why}")),
        })?;
        self.ptx.push((ptx, is_verbatim));
        Ok(())
    }

    /// `listed` is the target that a fatbin has the cubin under.
    fn add_cubin(
        &mut self,
        bytes: &[u8],
        listed: Option<CudaTarget>,
        is_verbatim: bool,
    ) -> Result<()> {
        let mut name_of = |symbol: &str| {
            self.names.entry(symbol.to_owned()).or_insert_with(|| demangle(symbol)).clone()
        };
        let mut cubin =
            cubin::read_with(bytes, &mut name_of).map_err(|why| self.file.invalid(why))?;
        // A cubin that nvlink made does not say that it is for a family.
        cubin.target = cubin.target.max(listed.unwrap_or(cubin.target));
        self.cubin_targets.push(cubin.target);
        self.imported.is_relocatable |= cubin.is_relocatable;

        let mut beside = Vec::new();
        for (ptx, _) in &self.ptx {
            beside.push(ptx);
        }
        let mut image = images::of_cubin(cubin, &beside);
        image.undefined_symbols = imports::of_cubin(bytes);
        let disassembly = Disassembly {
            nvdisasm: self.nvdisasm.as_deref(),
            cubin: bytes,
            unit: self.file.unit,
            worker: self.probe.worker,
        };
        disassembly.add_to(&mut image)?;
        self.add_part(image, bytes, is_verbatim);
        Ok(())
    }

    /// A library's code is too large to keep, unless it is to be embedded or measured.
    fn add_part(&mut self, image: Image, bytes: &[u8], is_verbatim: bool) {
        let is_embedded = is_verbatim && !self.file.unit.is_foreign;
        let is_measured = image.format == Format::Ptx && !self.probe.config.measure.is_empty();
        let bytes =
            if is_embedded || is_measured { bytes.to_vec().into() } else { Blob::default() };
        self.imported.parts.push(Part { artifact: Artifact { image, bytes }, is_embedded });
    }
}

/// The cubin in a file. In its cache, `CuPy` puts the 40 digits of a checksum before it, and leaves out its
/// last byte, which is a zero.
fn cubin_in(file: &[u8]) -> Cow<'_, [u8]> {
    match file.split_at_checked(40) {
        Some((digits, cubin)) if digits.iter().all(u8::is_ascii_hexdigit) => {
            [cubin, &[0]].concat().into()
        }
        _ => file.into(),
    }
}
