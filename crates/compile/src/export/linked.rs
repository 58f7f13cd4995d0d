//! What exported objects are linked with: their device link, and this machine's runtime library.

use kernelsmith_backend::{Backends, Linkage};
use kernelsmith_config::Config;
use kernelsmith_config::plan::Kind;
use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Result, SortedMap, SortedSet};

use super::binaries::{self, Writer};
use super::manifest::{ExportedLinkage, Manifest};
use crate::built::Built;

impl Manifest {
    pub(super) fn linkage(&self, backend: Backend, context: &Context) -> Option<&ExportedLinkage> {
        let host = &context.platform.target.0;
        self.linkages
            .iter()
            .find(|linkage| linkage.compiler.backend == backend && linkage.host == *host)
    }

    /// Why the backend's linked sources are not in the export, if it has them for other hosts.
    pub(super) fn other_hosts(&self, backend: Backend, context: &Context) -> Option<String> {
        let wanted = &context.platform.target;
        let mut hosts = Vec::new();
        for linkage in &self.linkages {
            if linkage.compiler.backend == backend {
                hosts.push(linkage.host.clone());
            }
        }
        if hosts.is_empty() || hosts.contains(&wanted.0) {
            return None;
        }
        let hosts = hosts.join(", ");
        Some(format!("the linked {backend} sources are exported for {hosts}, and not for {wanted}"))
    }
}

impl ExportedLinkage {
    /// The linkage of each backend that has linked something in this build.
    pub(super) fn all_of(
        built: &Built,
        context: &Context,
        writer: &mut Writer<'_>,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for compiler in &built.compilers {
            let backend = compiler.backend;
            let Some(linkage) = built.linkages.get(&backend) else { continue };
            let mut modules = SortedSet::new();
            for product in &built.products {
                if product.unit.backend == backend && product.unit.kind == Kind::Linked {
                    modules.insert(product.unit.name.clone());
                }
            }
            let mut objects = SortedMap::new();
            for object in &linkage.objects {
                let file = writer.file(&format!("{backend}-device-link.o"), object)?;
                objects.insert(file, object.digest().to_string());
            }
            all.push(Self {
                compiler: compiler.clone(),
                host: context.platform.target.to_string(),
                modules,
                objects,
                libraries: linkage.libraries.clone(),
            });
        }
        Ok(all)
    }

    /// How to link `modules` on this machine, or why they cannot be.
    pub(super) fn restore(
        &self,
        backends: Backends,
        modules: &SortedSet<String>,
        context: &Context,
        config: &Config,
    ) -> Result<Linkage, String> {
        // A device link registers the code of all its files.
        if !self.objects.is_empty()
            && let Some(absent) = self.modules.difference(modules).next()
        {
            return Err(format!("the device link has `{absent}`, which is not built now"));
        }
        let mut objects = Vec::new();
        for (file, digest) in &self.objects {
            objects.push(binaries::read(context, &config.export.folder.join(file), None, digest)?);
        }
        let linkage = Linkage { objects, libraries: self.libraries.clone(), ..Linkage::default() };
        match backends.driver(self.compiler.backend).ok().and_then(|driver| driver.find_runtime) {
            Some(find) => find(linkage, &self.compiler, context),
            None => Ok(linkage),
        }
    }
}
