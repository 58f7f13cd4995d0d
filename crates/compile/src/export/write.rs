//! Writing an export.

use std::fs;
use std::path::Path;

use kernelsmith_backend::{Backends, Product};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, PlannedModule};
use kernelsmith_context::{Context, files};
use kernelsmith_model::{
    Backend, Compiler, Error, ErrorCode, Result, SortedMap, SortedSet, limits, sorted,
};

use super::binaries::{self, Writer};
use super::compare;
use super::headers::Headers;
use super::manifest::{self, ExportedLinkage, ExportedModule, Manifest};
use crate::built::Built;

const ATTRIBUTES: &str = ".gitattributes";

/// Replaces the export with what was built, keeping its modules that are switched off now or are for
/// another host. Returns how many modules were written.
pub fn write(
    backends: Backends,
    context: &Context,
    config: &Config,
    plan: &Plan,
    built: &Built,
) -> Result<usize> {
    check_exportable(context, config, built)?;
    let folder = &config.export.folder;
    let _lock = files::lock_folder(folder);
    // Another build may have exported while this one compiled.
    let mut manifest = Manifest::load(backends, context, folder)?.unwrap_or_else(Manifest::new);
    let old_files = manifest.files();
    drop_replaced(&mut manifest, built, plan, context);

    let mut writer = Writer::new(folder);
    manifest.linkages.append(&mut ExportedLinkage::all_of(built, context, &mut writer)?);
    sorted::sort_by(&mut manifest.linkages, |a, b| {
        a.compiler.backend.cmp(&b.compiler.backend).then(a.host.cmp(&b.host))
    });

    let mut products = Vec::new();
    for product in &built.products {
        if !matches!(product.unit.kind, Kind::Prebuilt(_)) {
            products.push(product);
        }
    }
    manifest.system_headers.extend(system_headers(&products));

    let mut planned = SortedMap::new();
    for module in plan.modules() {
        planned.insert((module.unit.backend, &module.unit.name), module);
    }
    let headers = Headers::new(backends, context, config, &manifest.system_headers);
    for product in &products {
        let unit = &product.unit;
        let compiler = built.compilers.iter().find(|compiler| compiler.backend == unit.backend);
        let Some(compiler) = compiler else { continue };
        let Some(module) = planned.get(&(unit.backend, &unit.name)) else { continue };
        let mut entry = entry(context, &headers, &mut writer, product, module, compiler)?;
        entry.passed_over = headers.namesakes(&entry, &entry.probed);
        entry.listings = listings(product, &entry.folders, &headers);
        entry.record_variables(backends, context);
        for name in entry.variables.keys() {
            context.notice(format!(
                "the export only serves builds that set {name} as this one does; \
                 to serve all, put its value in kernelsmith.toml and unset it"
            ));
        }
        manifest.modules.push(entry);
    }
    sorted::sort_by(&mut manifest.modules, |a, b| sort_key(a).cmp(&sort_key(b)));

    let new_files = manifest.files();
    save(folder, &manifest.into_json(backends, context))?;
    remove_unused(folder, &old_files, &new_files);
    Ok(products.len())
}

fn sort_key(entry: &ExportedModule) -> (Backend, &str, Option<&str>) {
    (entry.module.backend, &entry.module.name, entry.host.as_deref())
}

fn check_exportable(context: &Context, config: &Config, built: &Built) -> Result<()> {
    if context.watched().unsettled {
        let title = "a source changed while it was compiled: export again";
        return Err(Error::new(ErrorCode::BadExport, title));
    }
    for &backend in Backend::ALL {
        if built.compilers.iter().any(|compiler| compiler.backend == backend)
            && let Some(variable) = compare::local_copy(context, config, backend)
        {
            let title = format!(
                "an export stands for a commit, and {variable} names a copy that may differ"
            );
            let help = "unset it, so that the commit is fetched";
            return Err(Error::new(ErrorCode::BadExport, title).help(help));
        }
    }
    Ok(())
}

/// Removes what this build replaces, and the modules whose sources are gone.
fn drop_replaced(manifest: &mut Manifest, built: &Built, plan: &Plan, context: &Context) {
    manifest.modules.retain(|entry| is_kept(entry, built, plan, context));
    manifest.linkages.retain(|linkage| {
        manifest.modules.iter().any(|entry| {
            entry.module.backend == linkage.compiler.backend
                && entry.host.as_ref() == Some(&linkage.host)
        })
    });
}

fn is_kept(entry: &ExportedModule, built: &Built, plan: &Plan, context: &Context) -> bool {
    let backend = entry.module.backend;
    let source = &entry.module.source;
    let is_off = built.left_out.iter().any(|off| off.backend == backend && off.source == *source);
    let Some(host) = &entry.host else { return is_off };
    if *host == context.platform.target.0 {
        // Objects are only known to link with the ones that they were exported with.
        return is_off && !built.linkages.contains_key(&backend);
    }
    is_off
        || plan.units.iter().any(|unit| {
            unit.kind == Kind::Linked && unit.backend == backend && unit.origin == *source
        })
}

/// The toolchains' headers that were read or looked for, by the last two parts of their paths.
fn system_headers(products: &[&Product]) -> Vec<String> {
    let mut headers = Vec::new();
    for product in products {
        for inputs in &product.inputs {
            for path in inputs.system.names() {
                let mut separators = path.rmatch_indices('/');
                let start = separators.nth(1).map_or(0, |(at, _)| at + 1);
                headers.push(path[start..].to_owned());
            }
        }
    }
    headers
}

/// The files in those of `folders` where a job may have looked for names that are not known.
fn listings(
    product: &Product,
    folders: &SortedSet<String>,
    headers: &Headers<'_>,
) -> SortedMap<String, SortedSet<String>> {
    let mut listings = SortedMap::new();
    for inputs in &product.inputs {
        if !inputs.has_unknown_lookups {
            continue;
        }
        for folder in inputs.own.folders.iter() {
            if folders.contains(folder) && !listings.contains_key(folder) {
                listings.insert(folder.to_owned(), headers.listing(folder));
            }
        }
    }
    listings
}

/// Writes the product's images, and describes it.
fn entry(
    context: &Context,
    headers: &Headers<'_>,
    writer: &mut Writer<'_>,
    product: &Product,
    planned: &PlannedModule<'_>,
    compiler: &Compiler,
) -> Result<ExportedModule> {
    let unit = &product.unit;
    if product.inputs.iter().any(|inputs| inputs.has_unknown_reads) {
        let title =
            format!("{} cannot be exported: it reads files that cannot be listed", unit.origin);
        let help = "write out the file's name in each `.incbin`";
        return Err(Error::new(ErrorCode::BadExport, title).help(help));
    }
    let mut module = product.module.clone();
    let ranges = writer.images(&mut module.images, &product.bytes)?;
    let mut images = Vec::new();
    for bytes in &product.bytes {
        images.push(bytes.digest().to_string());
    }

    let mut read = Vec::new();
    let mut probed = Vec::new();
    let mut folders = Vec::new();
    for inputs in &product.inputs {
        for file in inputs.own.read.iter() {
            read.push(file.to_owned());
        }
        for name in inputs.own.probed.iter() {
            probed.push(name.to_owned());
        }
        for folder in inputs.user_folders() {
            if !unit.is_pinned(&context.workspace.resolve(folder)) {
                folders.push(folder.to_owned());
            }
        }
    }

    Ok(ExportedModule {
        symbols_unknown: false,
        lacks_feature_macros: false,
        compiler: compiler.clone(),
        targets: product.targets.clone(),
        host: manifest::host_of(unit, context),
        dependencies: headers.dependencies_of(module.backend),
        settings: manifest::settings_of(context, planned),
        variables: SortedMap::new(),
        files: digests(context, SortedSet::from_iter(read))?,
        passed_over: SortedSet::new(),
        listings: SortedMap::new(),
        folders: SortedSet::from_iter(folders),
        probed: SortedSet::from_iter(probed),
        images,
        ranges,
        module,
    })
}

fn digests(context: &Context, files: SortedSet<String>) -> Result<SortedMap<String, String>> {
    let mut digests = SortedMap::new();
    for file in files {
        let bytes = files::read(&context.workspace.resolve(&file), limits::SOURCE_BYTES)?;
        digests.insert(file, manifest::digest_of_text(&bytes));
    }
    Ok(digests)
}

fn save(folder: &Path, json: &str) -> Result<()> {
    // A `.gitattributes` that exists may be the user's. Without ours, git's changes to line endings
    // are undone on reading.
    let attributes = folder.join(ATTRIBUTES);
    if attributes.symlink_metadata().is_err() {
        files::write_if_changed(&attributes, b"* -text linguist-generated\n")?;
    }
    files::write_if_changed(&folder.join(manifest::NAME), json.as_bytes())
}

/// Removes the files that only the old manifest lists, and those that a killed build has left.
fn remove_unused(folder: &Path, old_files: &SortedSet<String>, new_files: &SortedSet<String>) {
    files::remove_partial_files(folder, |name| {
        name == manifest::NAME || name == ATTRIBUTES || binaries::digest_in(name).is_some()
    });
    let mut unused = binaries::unlisted(folder, new_files);
    for file in old_files.difference(new_files) {
        unused.push(file.clone());
    }
    for file in &unused {
        fs::remove_file(folder.join(file)).ok();
    }
}
