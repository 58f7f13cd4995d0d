//! Replays recorded runs of the vendors' tools, so that unit tests need no GPU compiler.
//!
//! Each run is one file in `fixtures/recorded`, which `zless` shows. Its name digests the command
//! line, the input and the fixtures that it reads. `scripts/record` runs the real tools.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// `scripts/record` mounts the checkout here, so that no binary holds its real path.
const MOUNTED_ROOT: &str = "/mnt/kernelsmith/";
/// While recording, this has a folder for each run that a test has asked for.
const RUNS: &str = "/mnt/runs";

/// A tool's output.
pub struct Recording {
    /// The file that `OUT` stood for.
    pub file: Vec<u8>,
    /// Its standard output, and then its standard error.
    pub log: String,
}

/// The output of a command line that was run in the repository's root. The word `IN` stands for a file
/// that holds `input`, and `OUT` for one to write.
///
/// In text, paths of fixtures are relative to the root. The output of `-E` has no vendor header.
pub fn run(line: &str, input: impl AsRef<[u8]>) -> Recording {
    let (words, input): (Vec<_>, _) = (line.split_whitespace().collect(), input.as_ref());
    let name = recording_name(Path::new(ROOT), &words, input);
    let path = Path::new(ROOT).join(format!("fixtures/recorded/{name}.gz"));
    #[expect(clippy::disallowed_methods, reason = "this is no build script")]
    if let Some(mode) = env::var_os("KERNELSMITH_RECORD") {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = Path::new(RUNS).join(&name);
        let is_outdated = mode == "anew" && !folder.exists();
        fs::create_dir_all(&folder).unwrap();
        if is_outdated || !path.exists() {
            fs::write(&path, encode(&words, &record(&words, input, &folder))).unwrap();
        }
    }
    let recording = fs::read(&path).unwrap_or_else(|error| {
        panic!(
            "`{line}` has no recording for this input and these fixtures. Run `scripts/record {}`.\n{}: {error}",
            std::thread::current().name().unwrap_or_default(),
            path.display(),
        )
    });
    decode(&recording)
}

/// `TOOL-FIXTURE-DIGEST`, or `TOOL-DIGEST` where the command line names no fixture.
fn recording_name(root: &Path, words: &[&str], input: &[u8]) -> String {
    let named: Vec<_> = words.iter().filter(|word| word.starts_with("fixtures/")).collect();
    let mut sources = BTreeSet::new();
    for fixture in &named {
        add_with_includes(&root.join(fixture), &mut sources);
    }
    let mut hasher = blake3::Hasher::new();
    for part in
        [words.join(" ").as_bytes(), input].into_iter().chain(sources.iter().map(|it| &it[..]))
    {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    let stem = named.first().and_then(|path| path.rsplit('/').next()?.split('.').next());
    let digest = hasher.finalize().to_hex();
    [Some(words[0]), stem, Some(&digest[..12])].into_iter().flatten().collect::<Vec<_>>().join("-")
}

/// Adds the contents of a file, and of the files beside it that it includes with quotes.
fn add_with_includes(file: &Path, sources: &mut BTreeSet<Vec<u8>>) {
    let bytes = fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let includes: Vec<PathBuf> = String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| line.trim().strip_prefix("#include \"")?.split('"').next())
        .map(|header| file.with_file_name(header))
        .collect();
    if sources.insert(bytes) {
        for header in includes {
            add_with_includes(&header, sources);
        }
    }
}

/// Runs the real tool, with `folder` for its input and output.
fn record(words: &[&str], input: &[u8], folder: &Path) -> Recording {
    let line = words.join(" ");
    let source = folder.join("in");
    let out = folder.join("out");
    fs::write(&source, input).unwrap();
    let arguments = words[1..].iter().map(|&word| match word {
        "IN" => source.as_os_str(),
        "OUT" => out.as_os_str(),
        _ => word.as_ref(),
    });
    #[expect(clippy::disallowed_methods, reason = "this is no build script")]
    let [path, home] = ["KERNELSMITH_RECORD_PATH", "HOME"].map(|name| env::var(name).unwrap());
    let mut command = Command::new(words[0]);
    command.args(arguments).current_dir(MOUNTED_ROOT).env_clear();
    command.env("PATH", path).env("HIP_PLATFORM", "amd");
    let ran = command.output().unwrap_or_else(|error| panic!("{line}: {error}"));
    let log = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).replace(MOUNTED_ROOT, "");
    assert!(ran.status.success(), "{line}\n{log}");

    let mut file = fs::read(out).unwrap_or_default();
    if let Some(text) = str::from_utf8(&file).ok().filter(|text| !text.contains('\0')) {
        let text = text.replace(MOUNTED_ROOT, "");
        file = if words.contains(&"-E") { without_vendor_headers(&text) } else { text }.into();
    }
    let all = format!("{log}{}", String::from_utf8_lossy(&file));
    for private in [ROOT, &home] {
        assert!(!all.contains(&format!("{private}/")), "the output of `{line}` holds {private}");
    }
    Recording { file, log }
}

/// Drops the lines of preprocessed text that come from other people's headers.
fn without_vendor_headers(preprocessed: &str) -> String {
    let mut is_ours = false;
    let keep = |line: &&str| {
        if let Some(file) = line.strip_prefix("# ").and_then(|marker| marker.split('"').nth(1)) {
            is_ours = file.starts_with("fixtures/") || file.starts_with(RUNS);
        }
        is_ours
    };
    preprocessed.split_inclusive('\n').filter(keep).collect()
}

/// The command line, the log, a NUL byte and the file, in gzip.
fn encode(words: &[&str], recording: &Recording) -> Vec<u8> {
    assert!(!recording.log.contains('\0'), "a log is text");
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    write!(encoder, "{}\n{}\0", words.join(" "), recording.log).unwrap();
    encoder.write_all(&recording.file).unwrap();
    encoder.finish().unwrap()
}

fn decode(recording: &[u8]) -> Recording {
    let mut bytes = Vec::new();
    GzDecoder::new(recording).read_to_end(&mut bytes).unwrap();
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let (_, log) = str::from_utf8(parts.next().unwrap()).unwrap().split_once('\n').unwrap();
    Recording { log: log.to_owned(), file: parts.next().unwrap().to_vec() }
}

#[test]
fn a_recording_is_not_replayed_for_another_flag_input_fixture_or_header() {
    let root = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(root.path().join("fixtures").join(name), text).unwrap();
    let name = |flag, input| recording_name(root.path(), &["nvcc", flag, "fixtures/k.cu"], input);
    fs::create_dir(root.path().join("fixtures")).unwrap();
    write("k.cu", "#include \"k.h\"");
    write("k.h", "");
    let mut names = BTreeSet::from([name("-O2", b""), name("-O3", b""), name("-O2", b"x")]);
    for (file, text) in [("k.h", "int a;"), ("k.cu", "#include \"k.h\"\nint b;")] {
        write(file, text);
        names.insert(name("-O2", b""));
    }
    assert!(names.len() == 5 && names.contains(&name("-O2", b"")), "{names:?}");
}

#[test]
fn a_recording_of_preprocessed_text_has_no_vendor_header() {
    let text = run("nvcc -E -arch=sm_90 fixtures/cuda/signatures.cu -o OUT", "").file;
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("made_first") && !text.contains("cudaMalloc"), "{text:.2000}");
}
