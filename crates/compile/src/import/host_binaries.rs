//! The kernels in objects, archives, shared libraries and programs that another build has made.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith_backend::Product;
use kernelsmith_backend::import::{Gap, Imported, Precompiled};
use kernelsmith_config::plan::{HostBinary, Unit};
use kernelsmith_containers::{Contents, DeviceCode, Kind, Window};
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_model::protocol::Event;
use kernelsmith_model::{Error, ErrorCode, Format, Result, limits};

use super::{Importer, device_link};

/// One fatbin or bundle, which is read, cached and let go by itself.
struct Piece {
    /// The binary, or the member of a thin archive.
    file: PathBuf,
    range: Range<u64>,
    format: Format,
    unit: Unit,
}

/// What is known of a binary before its code is read.
struct Listing<'a> {
    binary: &'a HostBinary,
    kind: Kind,
    /// Which of all the pieces are its own.
    pieces: Range<usize>,
    /// The objects whose device code only a linker compiles.
    uncompiled: Vec<String>,
    /// It has code of a backend that is turned off.
    has_left_out: bool,
}

impl Importer<'_> {
    /// A product for each fatbin or bundle of `binaries`.
    pub(super) fn host_binaries(
        self,
        binaries: &[HostBinary],
        worker: &Worker<'_>,
    ) -> Result<Vec<Product>> {
        let mut pieces = Vec::new();
        let mut listings = Vec::new();
        let mut errors = Vec::new();
        for binary in binaries {
            match self.list(binary, &mut pieces, worker) {
                Ok(listing) => listings.push(listing),
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)?;

        let mut read = self.read_all(&pieces, worker)?;
        let mut empty = Vec::new();
        for mut listing in listings {
            let own = listing.pieces.clone();
            device_link::take_linked_figures(&mut read[own.clone()]);
            self.report_gaps(&mut listing, &pieces[own.clone()], &read[own.clone()], worker)?;
            if !read[own].iter().any(has_kernels) && !listing.has_left_out {
                empty.push(listing);
            }
        }
        self.report_empty(&empty, binaries.len(), worker)?;

        let mut products = Vec::new();
        for (piece, imported) in pieces.iter().zip(read) {
            if has_kernels(&imported) {
                products.push(product(&piece.unit, imported));
            }
        }
        Ok(products)
    }

    /// Adds the pieces of `binary`.
    fn list<'a>(
        self,
        binary: &'a HostBinary,
        pieces: &mut Vec<Piece>,
        worker: &Worker<'_>,
    ) -> Result<Listing<'a>> {
        let path = worker.context().workspace.resolve(&binary.path);
        let whole = contents_of(&path, &binary.path, worker)?;
        let kind = whole.kind;
        let mut files = Vec::new();
        for member in &whole.elsewhere {
            let file = path.with_file_name("").join(member);
            let title = format!("{}, of the thin archive {},", member.escape_debug(), binary.path);
            let mut contents = contents_of(&file, &title, worker)?;
            contents.name_after(member);
            files.push((file, contents));
        }
        files.push((path, whole));

        let first = pieces.len();
        let mut uncompiled = Vec::new();
        let mut has_left_out = false;
        for (file, mut contents) in files {
            uncompiled.append(&mut contents.uncompiled);
            for DeviceCode { backend, format, range, source } in contents.code {
                if !self.config.backend(backend).enabled {
                    has_left_out = true;
                    continue;
                }
                let note = || format!("{} has {backend} code", binary.path);
                self.backends.driver(backend).map_err(|error| error.note(note()))?;
                // An object is its one source.
                let source = if kind == Kind::Object { None } else { source };
                let unit = binary.unit(backend, format, source.as_deref());
                pieces.push(Piece { file: file.clone(), range, format, unit });
            }
        }
        Ok(Listing { binary, kind, pieces: first..pieces.len(), uncompiled, has_left_out })
    }

    /// Of the errors only the first is given: a library that is damaged may have hundreds.
    fn read_all(self, pieces: &[Piece], worker: &Worker<'_>) -> Result<Vec<Imported>> {
        let started = AtomicUsize::new(1);
        let size = |piece: &Piece| piece.range.end - piece.range.start;
        let results = worker.each(pieces, size, |worker, piece| {
            let number = started.fetch_add(1, Ordering::Relaxed);
            let title = piece.unit.name.clone();
            worker.context().announce(&Event::Job { title, number, total: pieces.len() });
            self.read_piece(piece, worker)
        });
        let mut read = Vec::new();
        for result in results {
            read.push(result?);
        }
        Ok(read)
    }

    fn read_piece(self, piece: &Piece, worker: &Worker<'_>) -> Result<Imported> {
        let Piece { file, range, format, unit } = piece;
        let bytes = File::open(file)
            .and_then(|file| {
                Window::new(&file, range.end).read(range.start, range.end - range.start)
            })
            .map_err(|why| unreadable(&unit.origin, &why))?;
        let code = Precompiled { unit, format: *format, bytes: bytes.into(), ptx: None };
        self.device_code(self.backends.driver(unit.backend)?, &code, worker)
    }

    /// Says what has not been read of a binary, which has these `pieces`.
    fn report_gaps(
        self,
        listing: &mut Listing<'_>,
        pieces: &[Piece],
        read: &[Imported],
        worker: &Worker<'_>,
    ) -> Result<()> {
        const TOOL: &str = "install the toolkit's cuobjdump";
        let path = &listing.binary.path;
        let has = |gap| read.iter().any(|imported| imported.gaps.contains(&gap));
        if has(Gap::CompressedCubin) || (has(Gap::CompressedPtx) && !read.iter().any(has_kernels)) {
            let subject = format_args!("without cuobjdump, the compressed code in {path} needs");
            return Err(Error::feature_off(subject, "decompress").help(format!("or {TOOL}")));
        }
        if has(Gap::CompressedPtx) {
            let cure = format!("{TOOL}, or turn on kernelsmith's `decompress` feature");
            self.unchecked(format!("the compressed PTX in {path} is not checked: {cure}"), worker)?;
        }

        for (piece, imported) in pieces.iter().zip(read) {
            if imported.gaps.contains(&Gap::Uncompiled) {
                listing.uncompiled.push(piece.unit.name.clone());
            }
        }
        // A linked file has what the linker made of that code beside it.
        if listing.kind != Kind::Linked && read.iter().any(has_kernels) {
            listing.why_uncompiled().map_or(Ok(()), |why| self.unchecked(why, worker))?;
        }
        Ok(())
    }

    /// Among many objects some have only host code. But it is an error if no binary has a kernel.
    fn report_empty(self, empty: &[Listing<'_>], total: usize, worker: &Worker<'_>) -> Result<()> {
        let mut errors = Vec::new();
        for listing in empty {
            let path = &listing.binary.path;
            let why = listing.why_uncompiled();
            let why = why.unwrap_or_else(|| format!("{path} has no CUDA or HIP kernel"));
            if empty.len() == total {
                errors.push(Error::new(ErrorCode::NoSources, why));
            } else if listing.uncompiled.is_empty() {
                worker.context().notice(why);
            } else if let Err(error) = self.unchecked(why, worker) {
                errors.push(error);
            }
        }
        Error::all(errors)
    }
}

impl Listing<'_> {
    fn why_uncompiled(&self) -> Option<String> {
        let place = match (self.kind, self.uncompiled.as_slice()) {
            (_, []) => return None,
            (Kind::Object | Kind::Linked, _) => String::new(),
            (_, [only]) => format!(" in {only}"),
            (_, [first, others @ ..]) => format!(" in {first} and {} more", others.len()),
        };
        Some(format!(
            "{} has device code{place} that only a linker compiles, so it is not checked; \
             check the library or the program that is linked from it",
            self.binary.path
        ))
    }
}

/// `title` is the file's name in messages.
fn contents_of(path: &Path, title: &str, worker: &Worker<'_>) -> Result<Contents> {
    worker.context().watch(path);
    let size = files::size(path, limits::LIBRARY_BYTES)?;
    let file = File::open(path).map_err(Error::io("read", path))?;
    kernelsmith_containers::list(Window::new(&file, size)).map_err(|why| unreadable(title, &why))
}

fn unreadable(title: &str, why: &io::Error) -> Error {
    let code = match why.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => ErrorCode::BadSource,
        io::ErrorKind::FileTooLarge => ErrorCode::LimitExceeded,
        _ => ErrorCode::Io,
    };
    Error::new(code, format!("{title} cannot be read: {why}"))
}

fn has_kernels(imported: &Imported) -> bool {
    imported.parts.iter().any(|part| !part.artifact.image.kernels.is_empty())
}

fn product(unit: &Unit, imported: Imported) -> Product {
    let mut artifacts = Vec::new();
    for mut part in imported.parts {
        // They are for the other build's link to resolve.
        part.artifact.image.undefined_symbols.clear();
        artifacts.push(part.artifact);
    }
    Product::new(unit, artifacts)
}
