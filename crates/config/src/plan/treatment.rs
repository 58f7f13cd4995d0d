//! What a file's extension and its `[[source]]` entries say about how it is built.

use kernelsmith_model::{Backend, Error, ErrorCode, Result};

use super::languages::{FileType, Languages};
use super::unit::Kind;
use crate::checked::SourceConfig;
use crate::config::Config;
use crate::targets::TargetList;

/// Whether a backend takes the file at the portable `path`.
pub(super) fn is_source(config: &Config, languages: &Languages, path: &str) -> bool {
    // An entry that names a whole folder does not make sources of its headers and notes.
    languages.file_type(path).is_some()
        || config.sources.iter().any(|entry| entry.backends.is_some() && entry.files.matches(path))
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
            chosen_backends: None,
            link: false,
        };
        for entry in &config.sources {
            if entry.files.covers(path) {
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

    /// The backends that build the file, in order and each once.
    pub(super) fn backends(&self) -> Vec<Backend> {
        let mut backends = Vec::new();
        for backend in Backend::ALL {
            let is_used = match (self.chosen_backends, &self.file_type) {
                (Some(chosen), _) => chosen.contains(backend),
                (None, Some(file_type)) => file_type.backend == *backend,
                (None, None) => false,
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
            None if !self.link => Ok(Kind::Embedded),
            None if can_link => Ok(Kind::Linked),
            Some(format) if !self.link => Ok(Kind::Prebuilt(format)),
            _ => Err(Error::new(ErrorCode::BadSource, format!("{} cannot be linked", self.path))
                .help("`link = true` is for CUDA and HIP sources that have host code")),
        }
    }
}
