//! A module with its bytes.

use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_exec::cache::Inputs;
use kernelsmith_model::{Blob, Format, Module, SortedMap, Target};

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
        let module = Module {
            name: unit.name.clone(),
            backend: unit.backend,
            source: unit.origin.clone(),
            variant: match &unit.variant {
                Some(variant) => variant.defines.clone(),
                None => SortedMap::new(),
            },
            prebuilt: matches!(unit.kind, Kind::Prebuilt(_)),
            stub: false,
            images: Vec::new(),
            warnings: Vec::new(),
            interface: None,
        };
        let mut product = Self {
            unit: unit.clone(),
            module,
            bytes: Vec::new(),
            targets: Vec::new(),
            inputs: Vec::new(),
            relocatable: Vec::new(),
        };
        product.set_images(artifacts);
        product
    }

    /// Takes the images that a device link gave this module's object, if it gave any.
    pub fn replace_images(&mut self, linked: Option<Vec<Artifact>>) {
        if let Some(artifacts) = linked {
            self.set_images(artifacts);
        }
    }

    fn set_images(&mut self, artifacts: Vec<Artifact>) {
        self.module.images.clear();
        self.bytes.clear();
        for Artifact { image, bytes } in artifacts {
            self.module.images.push(image);
            self.bytes.push(bytes);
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
