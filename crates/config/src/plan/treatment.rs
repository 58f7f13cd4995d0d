//! What a file's extension and its `[[source]]` entries say about how it is built.

use kernelsmith_model::{Backend, Error, ErrorCode, Result};

use super::host_code::HostLanguage;
use super::languages::{FileType, Language, Languages};
use super::unit::Kind;
use crate::checked::SourceConfig;
use crate::config::Config;
use crate::targets::TargetList;

/// Whether a backend takes the file at the portable `path`.
pub(super) fn is_source(config: &Config, languages: &Languages, path: &str) -> bool {
    // An entry that names a whole folder does not make sources of its headers and notes.
    languages.file_type(path).is_some()
        || config.sources.iter().any(|entry| entry.backends.is_some() && entry.files.matches(path))
        || host_language(config, languages, path).is_some()
}

/// The language of the file at `path`, if an entry gives it to the host's compiler.
pub(super) fn host_language(
    config: &Config,
    languages: &Languages,
    path: &str,
) -> Option<HostLanguage> {
    let language = HostLanguage::of(path)?;
    let is_named = config.sources.iter().any(|entry| entry.is_for_host && entry.files.covers(path));
    (is_named && languages.file_type(path).is_none()).then_some(language)
}

/// How one file is built. Of the entries that set a key, the last counts.
pub(super) struct Treatment<'a> {
    path: &'a str,
    file_type: Option<FileType>,
    /// The entries that match the file, in order.
    pub(super) entries: Vec<&'a SourceConfig>,
    /// Whether all of them are enabled.
    pub(super) is_enabled: bool,
    pub(super) targets: Option<&'a TargetList>,
    pub(super) host: Option<HostLanguage>,
    chosen_backends: Option<&'a [Backend]>,
    link: bool,
}

impl<'a> Treatment<'a> {
    pub(super) fn of(path: &'a str, config: &'a Config, languages: &Languages) -> Self {
        let mut treatment = Self {
            path,
            file_type: languages.file_type(path),
            entries: Vec::new(),
            is_enabled: true,
            targets: None,
            host: host_language(config, languages, path),
            chosen_backends: None,
            link: false,
        };
        for entry in &config.sources {
            if entry.files.covers(path) && (treatment.host.is_some() || !entry.is_for_host) {
                treatment.apply(entry);
            }
        }
        treatment
    }

    fn apply(&mut self, entry: &'a SourceConfig) {
        self.entries.push(entry);
        self.is_enabled &= entry.enabled;
        if let Some(targets) = &entry.targets {
            self.targets = Some(targets);
        }
        if let Some(backends) = &entry.backends {
            self.chosen_backends = Some(backends);
        }
        if let Some(link) = entry.link {
            self.link = link;
        }
    }

    /// Whether the file is for the host's compiler, and goes with the backend of the other sources.
    pub(super) fn follows_other_sources(&self) -> bool {
        self.host.is_some() && self.chosen_backends.is_none()
    }

    pub(super) fn is_linked(&self) -> bool {
        self.link || self.host.is_some()
    }

    /// The backends that build the file, or that it may follow, in order and each once.
    pub(super) fn backends(&self) -> Vec<Backend> {
        let mut backends = Vec::new();
        for backend in Backend::ALL {
            let is_used = match (self.chosen_backends, &self.file_type) {
                (Some(chosen), _) => chosen.contains(backend),
                (None, Some(file_type)) => file_type.backend == *backend,
                (None, None) => self.host.is_some() && Language::of(*backend).links,
            };
            if is_used {
                backends.push(*backend);
            }
        }
        backends
    }

    /// `can_link` is whether the backend builds sources with host code.
    pub(super) fn kind(&self, can_link: bool) -> Result<Kind> {
        match self.file_type.and_then(|file_type| file_type.binary) {
            None if !self.is_linked() => Ok(Kind::Embedded),
            None if can_link => Ok(Kind::Linked),
            Some(format) if !self.link => Ok(Kind::Prebuilt(format)),
            _ => Err(Error::new(ErrorCode::BadSource, format!("{} cannot be linked", self.path))
                .help("`link = true` is for CUDA and HIP sources that have host code")),
        }
    }
}
