//! Writing an export.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::headers::Headers;
use super::manifest::{self, ExportedModule, Manifest};
use crate::compile::{Built, Product};
use crate::config::{Config, Context, Role};
use crate::error::{Error, Result};
use crate::exec::Digest;
use crate::exec::cache::Inputs;
use crate::model::{Compiler, ErrorCode};
use crate::plan::{Kind, Plan, PlannedModule};
use crate::{files, limits};

/// Replaces `earlier` with what was built, keeping its modules that are switched off now. Only
/// files that `earlier` lists are ever removed. Returns how many modules were written.
pub(crate) fn write(
    context: &Context,
    config: &Config,
    plan: &Plan,
    built: &Built,
    earlier: Option<Manifest>,
) -> Result<usize> {
    if context.watched().unsettled {
        return Err(Error::new(
            ErrorCode::BadExport,
            "a source changed while it was compiled: export again",
        ));
    }
    let folder = &config.export.folder;
    let mut manifest = earlier.unwrap_or_else(Manifest::new);
    let files_of = |manifest: &Manifest| -> BTreeSet<_> {
        manifest
            .modules
            .iter()
            .flat_map(|entry| &entry.module.images)
            .map(|image| image.file.clone())
            .collect()
    };
    let old_files = files_of(&manifest);
    manifest.modules.retain(|ExportedModule { module, .. }| {
        built
            .left_out
            .iter()
            .any(|off| off.backend == module.backend && off.source == module.source)
    });

    let planned: BTreeMap<_, _> =
        plan.modules().into_iter().map(|it| ((it.unit.backend, &it.unit.name), it)).collect();
    let products: Vec<_> =
        built.products.iter().filter(|product| product.unit.kind == Kind::Embedded).collect();
    let headers = products
        .iter()
        .flat_map(|product| &product.inputs)
        .flat_map(|inputs| inputs.system.names());
    manifest.system_headers.extend(headers.map(|file| {
        file.rmatch_indices('/').nth(1).map_or(file, |(at, _)| &file[at + 1..]).to_owned()
    }));
    let lookups = Headers::new(context, config, &manifest.system_headers);
    for product in &products {
        let unit = &product.unit;
        let compiler = built.compilers.iter().find(|compiler| compiler.backend == unit.backend);
        let Some((module, compiler)) = planned.get(&(unit.backend, &unit.name)).zip(compiler)
        else {
            continue;
        };
        let mut entry = entry(context, folder, product, module, compiler)?;
        entry.passed_over = lookups.namesakes(&entry, &entry.probed);
        let unknown = product.inputs.iter().filter(|inputs| inputs.has_unknown_lookups);
        let folders = unknown.flat_map(|inputs| inputs.own.folders.iter());
        entry.listings =
            folders.map(|folder| (folder.to_owned(), lookups.listing(folder))).collect();
        manifest.modules.push(entry);
    }
    manifest.modules.sort_by(|a, b| {
        (a.module.backend, &a.module.name).cmp(&(b.module.backend, &b.module.name))
    });

    let path = folder.join(manifest::NAME);
    let json = serde_json::to_vec_pretty(&manifest)
        .map_err(|cause| Error::io("write", &path)(cause.into()))?;
    files::write_if_changed(&folder.join(".gitattributes"), b"* -text linguist-generated\n")?;
    files::write_if_changed(&path, &json)?;
    for file in old_files.difference(&files_of(&manifest)) {
        fs::remove_file(folder.join(file)).ok();
    }
    if let Some(linked) = built.products.iter().find(|product| product.unit.kind == Kind::Linked) {
        context.notice(format!(
            "sources with `link = true`, such as {}, are not exported, and still need a compiler",
            linked.unit.origin
        ));
    }
    Ok(products.len())
}

/// Writes the product's images, and describes it.
fn entry(
    context: &Context,
    folder: &Path,
    product: &Product,
    planned: &PlannedModule<'_>,
    compiler: &Compiler,
) -> Result<ExportedModule> {
    if product.inputs.iter().any(|inputs| inputs.has_unknown_reads) {
        let title = format!(
            "{} cannot be exported: it reads files that cannot be listed",
            product.unit.origin
        );
        return Err(Error::new(ErrorCode::BadExport, title)
            .help("write out the file's name in each `.incbin`"));
    }
    let mut module = product.module.clone();
    for (image, bytes) in module.images.iter_mut().zip(&product.bytes) {
        image.file = image.file.rsplit('/').next().unwrap_or_default().to_owned();
        files::write_if_changed(&folder.join(&image.file), bytes)?;
    }
    let inputs = || product.inputs.iter();
    Ok(ExportedModule {
        compiler: compiler.clone(),
        targets: product.targets.clone(),
        settings: manifest::settings_of(context, planned),
        variables: manifest::variables_of(
            context,
            module.backend,
            &[Role::Flags, Role::Tuning, Role::IncludePath],
        ),
        files: digests(context, inputs().flat_map(|it| it.own.read.iter()).map(str::to_owned))?,
        passed_over: BTreeSet::new(),
        listings: BTreeMap::new(),
        folders: inputs().flat_map(Inputs::user_folders).map(str::to_owned).collect(),
        probed: inputs().flat_map(|it| it.own.probed.iter()).map(str::to_owned).collect(),
        images: product.bytes.iter().map(|bytes| Digest::of_bytes(bytes).to_string()).collect(),
        module,
    })
}

fn digests(
    context: &Context,
    all: impl Iterator<Item = String>,
) -> Result<BTreeMap<String, String>> {
    let with_digest = |file: String| {
        let bytes = files::read(&context.workspace.resolve(&file), limits::SOURCE_BYTES)?;
        Ok((file, manifest::digest_of_text(&bytes)))
    };
    all.collect::<BTreeSet<_>>().into_iter().map(with_digest).collect()
}
