//! What exported objects are linked with: their device link, and this machine's runtime library.

use kernelsmith_backend::{Backends, Linkage};
use kernelsmith_config::Config;
use kernelsmith_config::plan::Kind;
use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Result, SortedSet};

use super::binaries::{self, Writer};
use super::manifest::{ExportedLinkage, Manifest};
use crate::Built;

impl Manifest {
    pub(super) fn linkage(&self, backend: Backend, context: &Context) -> Option<&ExportedLinkage> {
        let host = &context.platform.target.0;
        self.linkages.iter().find(|it| it.compiler.backend == backend && it.host == *host)
    }

    /// Why the backend's linked sources are not in the export, if it has them for other hosts.
    pub(super) fn other_hosts(&self, backend: Backend, context: &Context) -> Option<String> {
        let own = self.linkages.iter().filter(|linkage| linkage.compiler.backend == backend);
        let hosts = own.map(|it| &*it.host).collect::<Vec<_>>();
        let wanted = &context.platform.target;
        (!hosts.is_empty() && !hosts.contains(&&*wanted.0)).then(|| {
            format!(
                "the linked {backend} sources are exported for {}, and not for {wanted}",
                hosts.join(", ")
            )
        })
    }
}

impl ExportedLinkage {
    /// The linkage of each backend that has linked something in this build.
    pub(super) fn all_of(
        built: &Built,
        context: &Context,
        writer: &mut Writer<'_>,
    ) -> Result<Vec<Self>> {
        let with_linkage =
            built.compilers.iter().filter_map(|it| Some((it, built.linkages.get(&it.backend)?)));
        let exported = with_linkage.map(|(compiler, linkage)| {
            let units = built.products.iter().map(|product| &product.unit);
            let linked =
                units.filter(|it| it.backend == compiler.backend && it.kind == Kind::Linked);
            let name = format!("{}-device-link.o", compiler.backend);
            let objects = linkage
                .objects
                .iter()
                .map(|it| Ok((writer.file(&name, it)?, it.digest().to_string())));
            Ok(Self {
                compiler: compiler.clone(),
                host: context.platform.target.to_string(),
                modules: linked.map(|unit| unit.name.clone()).collect(),
                objects: objects.collect::<Result<_>>()?,
                libraries: linkage.libraries.clone(),
            })
        });
        exported.collect()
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
        if let Some(absent) = self.modules.difference(modules).find(|_| !self.objects.is_empty()) {
            return Err(format!("the device link has `{absent}`, which is not built now"));
        }
        let read = |(file, digest): (&String, &String)| {
            binaries::read(context, &config.export.folder.join(file), None, digest)
        };
        let objects = self.objects.iter().map(read).collect::<Result<_, _>>()?;
        let linkage = Linkage { objects, libraries: self.libraries.clone(), ..Linkage::default() };
        match backends.driver(self.compiler.backend).ok().and_then(|driver| driver.find_runtime) {
            Some(find) => find(linkage, &self.compiler, context),
            None => Ok(linkage),
        }
    }
}
