//! The baseline as a file. Its format is stable: see `docs/policy.md`.

use std::fmt::{self, Write};

use kernelsmith_config::BaselineConfig;
use kernelsmith_config::file::{self, Document, Node};
use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Result};

use super::blessed::BlessedSetting;
use super::{Baseline, Figures, Section, SectionKey};

const VERSION: u32 = 1;

impl Baseline {
    /// The crate's baseline, if it has one.
    pub fn load(context: &Context, config: &BaselineConfig) -> Result<Option<Self>> {
        let path = &config.path;
        let workspace = &context.workspace;
        context.watch(path);
        if path.symlink_metadata().is_ok() {
            let text = file::read_text(path, ErrorCode::BadBaseline)?;
            return Self::parse(&workspace.tidy(path), &text).map(Some);
        }
        // A published crate may have left its baseline out.
        let must_exist =
            config.origin.as_ref().filter(|_| !config.bless && !workspace.is_packaged());
        must_exist.map_or(Ok(None), |origin| {
            let title = format!("there is no baseline {}", path.display());
            Err(origin
                .error(ErrorCode::BadBaseline, title)
                .help("create it: build with KERNELSMITH_BLESS=1"))
        })
    }

    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let (baseline, mistakes) = Document::read(file, text, ErrorCode::BadBaseline, Self::read);
        let help = "fix it, restore it from version control, or delete it and build with KERNELSMITH_BLESS=1";
        Error::all(mistakes).map(|()| baseline).map_err(|error| error.help(help))
    }

    fn read(root: Node<'_>) -> Self {
        const KEYS: &[&str] = &["version", "blessed", "module", "interface"];
        let mut baseline = Self::default();
        // The version is read first: in another version, the other keys may mean something else.
        let version = root.entries().into_iter().flatten().find(|entry| entry.key == "version");
        match version.map(|entry| (entry.node.read::<u32>(), entry.node)) {
            None => root.mistake("this baseline has no `version`", None),
            Some((Some(other), node)) if other != VERSION => {
                let title = format!(
                    "this baseline has format {other}, and this kernelsmith reads format {VERSION}"
                );
                node.mistake(&title, Some("upgrade kernelsmith"))
            }
            Some(_) => root.fields("key", KEYS, |key, node| {
                let read = match key {
                    "blessed" => {
                        let settings = node.elements().into_iter().filter_map(BlessedSetting::read);
                        baseline.blessed = Some(settings.collect());
                        return;
                    }
                    "module" => Self::read_module,
                    "interface" => Self::read_interface,
                    _ => return,
                };
                for element in node.elements() {
                    read(&mut baseline, element);
                }
            }),
        };
        baseline
    }

    fn read_module(&mut self, node: Node<'_>) -> Option<()> {
        const KEYS: &[&str] = &[
            "backend", "name", "source", "target", "device", "compiler", "bytes", "known",
            "kernels",
        ];
        let (mut backend, mut name, mut target, mut device, mut tool) = Default::default();
        let mut source: Option<String> = None;
        let mut section = Section::default();
        node.fields("key", KEYS, |key, value| match key {
            "backend" => backend = value.read(),
            "name" => name = value.read(),
            "source" => source = value.read(),
            "target" => target = value.read(),
            "device" => device = value.read(),
            "compiler" => tool = value.read(),
            "bytes" => section.bytes = value.read::<u32>().map(u64::from),
            "known" => section.known = value.read().unwrap_or_default(),
            _ => {
                let kernels = value.entries().into_iter().flatten();
                section.kernels =
                    kernels.map(|it| (it.key.to_owned(), read_figures(it.node))).collect();
            }
        })?;
        let (Some(backend), Some(module), Some(target), Some(tool)) = (backend, name, target, tool)
        else {
            return node.mistake("a module needs `backend`, `name`, `target` and `compiler`", None);
        };
        if let Some(source) = source {
            self.sources.insert((backend, String::clone(&module)), source);
        }
        let by_tool =
            self.sections.entry(SectionKey { backend, module, target, device }).or_default();
        match by_tool.insert(tool, section) {
            Some(_) => {
                node.mistake("this module is listed twice for one target and compiler", None)
            }
            None => Some(()),
        }
    }
}

fn read_figures(node: Node<'_>) -> Figures {
    let entries = node.entries().into_iter().flatten();
    entries.filter_map(|entry| Some((entry.key_as()?, entry.node.read()?))).collect()
}

/// Sorted, with a line per kernel, so that a diff shows just the kernels that changed.
impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# The figures that this crate accepts. To write them anew, build with KERNELSMITH_BLESS=1."
        )?;
        writeln!(f, "version = {VERSION}")?;
        if let Some(blessed) = &self.blessed {
            f.write_str("blessed = [\n")?;
            blessed.iter().try_for_each(|setting| writeln!(f, "    {setting},"))?;
            f.write_str("]\n")?;
        }
        for (SectionKey { backend, module, target, device }, by_tool) in &self.sections {
            for (tool, Section { kernels, known, bytes }) in by_tool {
                writeln!(f, "\n[[module]]\nbackend = \"{backend}\"\nname = {}", Quoted(module))?;
                if let Some(source) = self.sources.get(&(*backend, module.clone())) {
                    writeln!(f, "source = {}", Quoted(source))?;
                }
                writeln!(f, "target = {}", Quoted(target))?;
                device.iter().try_for_each(|it| writeln!(f, "device = {}", Quoted(it)))?;
                writeln!(f, "compiler = {}", Quoted(tool))?;
                bytes
                    .iter()
                    .try_for_each(|it| writeln!(f, "bytes = {}", it.min(&u32::MAX.into())))?;
                if !known.is_empty() {
                    f.write_str("known = [\n")?;
                    known.iter().try_for_each(|finding| writeln!(f, "    {},", Quoted(finding)))?;
                    f.write_str("]\n")?;
                }
                f.write_str("\n[module.kernels]\n")?;
                for (name, figures) in kernels {
                    let figures: Vec<_> = figures
                        .iter()
                        .map(|(figure, value)| format!("{figure} = {value}"))
                        .collect();
                    writeln!(f, "{} = {{ {} }}", Quoted(name), figures.join(", "))?;
                }
            }
        }
        self.write_interfaces(f)
    }
}

/// A TOML string.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            _ if character.is_control() => write!(f, "\\u{:04X}", u32::from(character)),
            _ => f.write_char(character),
        })?;
        f.write_char('"')
    }
}
