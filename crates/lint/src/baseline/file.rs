//! The baseline as a file. Its format is stable: see `docs/policy.md`.

use std::fmt;
use std::path::Path;

use kernelsmith_config::BaselineConfig;
use kernelsmith_config::file::{Document, Node};
use kernelsmith_context::{Context, files};
use kernelsmith_model::{Error, ErrorCode, Result, SortedMap, SortedSet, limits};

use super::blessed::BlessedSetting;
use super::quoted::Quoted;
use super::sections::{Baseline, Figures, Section, SectionKey};

const VERSION: u32 = 1;

impl Baseline {
    /// The crate's baseline, if it has one.
    pub fn load(context: &Context, config: &BaselineConfig) -> Result<Option<Self>> {
        let path = &config.path;
        let workspace = &context.workspace;
        context.watch(path);
        if path.symlink_metadata().is_ok() {
            let text = Self::read_text(path)?;
            return Self::parse(&workspace.tidy(path), &text).map(Some);
        }
        // A published crate may have left its baseline out.
        if let Some(origin) = &config.origin
            && !config.bless
            && !workspace.is_packaged()
        {
            let title = format!("there is no baseline {}", path.display());
            let help = "create it: build with KERNELSMITH_BLESS=1";
            return Err(origin.error(ErrorCode::BadBaseline, title).help(help));
        }
        Ok(None)
    }

    pub fn read_text(path: &Path) -> Result<String> {
        files::read_utf8(path, limits::BASELINE_BYTES, ErrorCode::BadBaseline)
    }

    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let (baseline, mistakes) = Document::read(file, text, ErrorCode::BadBaseline, Self::read);
        let help = "fix it, restore it from version control, or delete it and build with KERNELSMITH_BLESS=1";
        Error::all(mistakes).map_err(|error| error.help(help))?;
        Ok(baseline)
    }

    fn read(root: Node<'_>) -> Self {
        const KEYS: &[&str] = &["version", "blessed", "module", "interface"];
        let mut baseline = Self::default();
        // The version is read first: in another version, the other keys may mean something else.
        if check_version(root).is_none() {
            return baseline;
        }
        root.fields("key", KEYS, |key, node| match key {
            "blessed" => baseline.blessed = Some(read_blessed(node)),
            "module" => {
                for module in node.elements() {
                    baseline.read_module(module);
                }
            }
            "interface" => {
                for interface in node.elements() {
                    baseline.read_interface(interface);
                }
            }
            _ => {}
        });
        baseline
    }

    fn read_module(&mut self, node: Node<'_>) -> Option<()> {
        const KEYS: &[&str] = &[
            "backend", "name", "source", "target", "device", "compiler", "bytes", "known",
            "kernels",
        ];
        let mut backend = None;
        let mut name: Option<String> = None;
        let mut target = None;
        let mut device = None;
        let mut tool = None;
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
            _ => section.kernels = read_kernels(value),
        })?;
        let (Some(backend), Some(module), Some(target), Some(tool)) = (backend, name, target, tool)
        else {
            return node.mistake("a module needs `backend`, `name`, `target` and `compiler`", None);
        };
        if let Some(source) = source {
            self.sources.insert((backend, module.clone()), source);
        }
        let by_tool =
            self.sections.entry(SectionKey { backend, module, target, device }).or_default();
        if by_tool.insert(tool, section).is_some() {
            return node.mistake("this module is listed twice for one target and compiler", None);
        }
        Some(())
    }
}

/// `None` if the file has no version, or another.
fn check_version(root: Node<'_>) -> Option<()> {
    let entries = root.entries().unwrap_or_default();
    let Some(entry) = entries.iter().find(|entry| entry.key == "version") else {
        return root.mistake("this baseline has no `version`", None);
    };
    match entry.node.read::<u32>() {
        Some(other) if other != VERSION => {
            let title = format!(
                "this baseline has format {other}, and this kernelsmith reads format {VERSION}"
            );
            entry.node.mistake(&title, Some("upgrade kernelsmith"))
        }
        _ => Some(()),
    }
}

fn read_blessed(node: Node<'_>) -> SortedSet<BlessedSetting> {
    let mut settings = SortedSet::new();
    for element in node.elements() {
        if let Some(setting) = BlessedSetting::read(element) {
            settings.insert(setting);
        }
    }
    settings
}

fn read_kernels(node: Node<'_>) -> SortedMap<String, Figures> {
    let mut kernels = Vec::new();
    for entry in &node.entries().unwrap_or_default() {
        kernels.push((entry.key.to_owned(), read_figures(entry.node)));
    }
    SortedMap::from_iter(kernels)
}

fn read_figures(node: Node<'_>) -> Figures {
    let mut figures = Figures::new();
    for entry in &node.entries().unwrap_or_default() {
        if let Some(figure) = entry.key_as()
            && let Some(value) = entry.node.read()
        {
            figures.insert(figure, value);
        }
    }
    figures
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
            for setting in blessed {
                writeln!(f, "    {setting},")?;
            }
            f.write_str("]\n")?;
        }
        for (key, by_tool) in &self.sections {
            for (tool, section) in by_tool {
                self.write_key(f, key)?;
                writeln!(f, "compiler = {}", Quoted(tool))?;
                write_section(f, section)?;
            }
        }
        self.write_interfaces(f)
    }
}

impl Baseline {
    fn write_key(&self, f: &mut fmt::Formatter<'_>, key: &SectionKey) -> fmt::Result {
        let SectionKey { backend, module, target, device } = key;
        writeln!(f, "\n[[module]]\nbackend = \"{backend}\"\nname = {}", Quoted(module))?;
        if let Some(source) = self.sources.get(&(*backend, module.clone())) {
            writeln!(f, "source = {}", Quoted(source))?;
        }
        writeln!(f, "target = {}", Quoted(target))?;
        if let Some(device) = device {
            writeln!(f, "device = {}", Quoted(device))?;
        }
        Ok(())
    }
}

fn write_section(f: &mut fmt::Formatter<'_>, section: &Section) -> fmt::Result {
    if let Some(bytes) = section.bytes {
        writeln!(f, "bytes = {}", bytes.min(u32::MAX.into()))?;
    }
    if !section.known.is_empty() {
        f.write_str("known = [\n")?;
        for finding in &section.known {
            writeln!(f, "    {},", Quoted(finding))?;
        }
        f.write_str("]\n")?;
    }
    f.write_str("\n[module.kernels]\n")?;
    for (name, figures) in &section.kernels {
        let mut members = Vec::new();
        for (figure, value) in figures {
            members.push(format!("{figure} = {value}"));
        }
        writeln!(f, "{} = {{ {} }}", Quoted(name), members.join(", "))?;
    }
    Ok(())
}
