//! A module with its bytes.

use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_exec::cache::Inputs;
use kernelsmith_model::{Blob, Format, Module, Target};

use crate::{Artifact, Object, Relocatable};

pub struct Product {
    pub unit: Unit,
    pub module: Module,
    /// The bytes of each image, in the order of `module.images`.
    pub bytes: Vec<Blob>,
    /// The targets of the module's jobs, and the files that they read. Empty if no job ran.
    pub targets: Vec<Target>,
    pub inputs: Vec<Inputs>,
    pub relocatable: Vec<Relocatable>,
}

impl Product {
    pub fn new(unit: &Unit, artifacts: Vec<Artifact>) -> Self {
        let (images, bytes) =
            artifacts.into_iter().map(|artifact| (artifact.image, artifact.bytes)).unzip();
        let module = Module {
            name: unit.name.clone(),
            backend: unit.backend,
            source: unit.origin.clone(),
            variant: unit
                .variant
                .as_ref()
                .map(|variant| variant.defines.clone())
                .unwrap_or_default(),
            prebuilt: matches!(unit.kind, Kind::Prebuilt(_)),
            stub: false,
            images,
            warnings: Vec::new(),
            interface: None,
        };
        Self {
            unit: unit.clone(),
            module,
            bytes,
            targets: Vec::new(),
            inputs: Vec::new(),
            relocatable: Vec::new(),
        }
    }

    /// Takes the images that a device link gave this module's object, if it gave any.
    pub fn replace_images(&mut self, linked: Option<Vec<Artifact>>) {
        if let Some(artifacts) = linked {
            (self.module.images, self.bytes) =
                artifacts.into_iter().map(|artifact| (artifact.image, artifact.bytes)).unzip();
        }
    }

    /// The object file, if the module is linked and not embedded.
    pub fn object(&self) -> Option<Object<'_>> {
        let at = self.module.images.iter().position(|image| image.format == Format::Object)?;
        Some(Object {
            unit: &self.unit,
            targets: &self.targets,
            images: &self.module.images,
            relocatable: &self.relocatable,
            bytes: self.bytes[at].clone(),
        })
    }
}
