//! Writing an export.

use std::fs;

use kernelsmith_backend::{Backends, Product};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, PlannedModule};
use kernelsmith_context::{Context, files};
use kernelsmith_exec::cache::Inputs;
use kernelsmith_model::{Compiler, Error, ErrorCode, Result, SortedMap, SortedSet, limits, sorted};

use super::binaries::{self, Writer};
use super::headers::Headers;
use super::manifest::{self, ExportedLinkage, ExportedModule, Manifest};
use super::{compare, variables};
use crate::Built;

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
    if context.watched().unsettled {
        return Err(Error::new(
            ErrorCode::BadExport,
            "a source changed while it was compiled: export again",
        ));
    }
    let exported: SortedSet<_> = built.compilers.iter().map(|compiler| compiler.backend).collect();
    if let Some(variable) = exported.iter().find_map(|&it| compare::local_copy(context, config, it))
    {
        let title =
            format!("an export stands for a commit, and {variable} names a copy that may differ");
        return Err(
            Error::new(ErrorCode::BadExport, title).help("unset it, so that the commit is fetched")
        );
    }
    let folder = &config.export.folder;
    let _lock = files::lock_folder(folder);
    // Another build may have exported while this one compiled.
    let mut manifest = Manifest::load(backends, context, folder)?.unwrap_or_else(Manifest::new);
    let old_files = manifest.files();
    let mut writer = Writer::new(folder);
    drop_replaced(&mut manifest, built, plan, context);
    manifest.linkages.extend(ExportedLinkage::all_of(built, context, &mut writer)?);
    sorted::sort_by_key(&mut manifest.linkages, |linkage| {
        (linkage.compiler.backend, linkage.host.clone())
    });

    let planned: SortedMap<_, _> =
        plan.modules().into_iter().map(|it| ((it.unit.backend, &it.unit.name), it)).collect();
    let products: Vec<_> =
        built.products.iter().filter(|it| !matches!(it.unit.kind, Kind::Prebuilt(_))).collect();
    let headers = products
        .iter()
        .flat_map(|product| &product.inputs)
        .flat_map(|inputs| inputs.system.names());
    manifest.system_headers.extend(headers.map(|file| {
        file.rmatch_indices('/').nth(1).map_or(file, |(at, _)| &file[at + 1..]).to_owned()
    }));
    let lookups = Headers::new(backends, context, config, &manifest.system_headers);
    for product in &products {
        let unit = &product.unit;
        let compiler = built.compilers.iter().find(|compiler| compiler.backend == unit.backend);
        let Some((module, compiler)) = planned.get(&(unit.backend, &unit.name)).zip(compiler)
        else {
            continue;
        };
        let mut entry = entry(context, config, &mut writer, product, module, compiler)?;
        entry.passed_over = lookups.namesakes(&entry, &entry.probed);
        let unknown = product.inputs.iter().filter(|inputs| inputs.has_unknown_lookups);
        let folders = unknown.flat_map(|inputs| inputs.own.folders.iter());
        let folders = folders.filter(|folder| entry.folders.contains(*folder));
        entry.listings =
            folders.map(|folder| (folder.to_owned(), lookups.listing(folder))).collect();
        entry.record_variables(
            backends,
            &variables::current(backends, context, unit.backend),
            &context.workspace,
        );
        for name in entry.variables.keys() {
            context.notice(format!(
                "the export only serves builds that set {name} as this one does; \
                 to serve all, put its value in kernelsmith.toml and unset it"
            ));
        }
        manifest.modules.push(entry);
    }
    sorted::sort_by(&mut manifest.modules, |a, b| {
        (a.module.backend, &a.module.name, &a.host).cmp(&(
            b.module.backend,
            &b.module.name,
            &b.host,
        ))
    });

    let new_files = manifest.files();
    let path = folder.join(manifest::NAME);
    let json = manifest.into_json(backends, context);
    // One that exists may be the user's. Without ours, git's changes to line endings are undone on reading.
    if folder.join(ATTRIBUTES).symlink_metadata().is_err() {
        files::write_if_changed(&folder.join(ATTRIBUTES), b"* -text linguist-generated\n")?;
    }
    files::write_if_changed(&path, json.as_bytes())?;

    // A build that was killed has left files that no manifest lists.
    files::remove_partial_files(folder, |name| {
        [manifest::NAME, ATTRIBUTES].contains(&name) || binaries::digest_in(name).is_some()
    });
    let unlisted = binaries::unlisted(folder, &new_files);
    for file in old_files.difference(&new_files).chain(&unlisted) {
        fs::remove_file(folder.join(file)).ok();
    }
    Ok(products.len())
}

/// Removes what this build replaces, and the modules whose sources are gone.
fn drop_replaced(manifest: &mut Manifest, built: &Built, plan: &Plan, context: &Context) {
    let this_host = &context.platform.target.0;
    manifest.modules.retain(|ExportedModule { module, host, .. }| {
        let is_it =
            |backend, source: &String| backend == module.backend && *source == module.source;
        let is_off = built.left_out.iter().any(|off| is_it(off.backend, &off.source));
        match host {
            None => is_off,
            // Objects are only known to link with the ones that they were exported with.
            Some(host) if host == this_host => {
                is_off && !built.linkages.contains_key(&module.backend)
            }
            Some(_) => {
                is_off
                    || plan
                        .units
                        .iter()
                        .any(|it| it.kind == Kind::Linked && is_it(it.backend, &it.origin))
            }
        }
    });
    let modules = &manifest.modules;
    manifest.linkages.retain(|ExportedLinkage { compiler, host, .. }| {
        modules
            .iter()
            .any(|it| it.module.backend == compiler.backend && it.host.as_ref() == Some(host))
    });
}

/// Writes the product's images, and describes it.
fn entry(
    context: &Context,
    config: &Config,
    writer: &mut Writer<'_>,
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
    let ranges = writer.images(&mut module.images, &product.bytes)?;
    let is_own = |folder: &&str| !product.unit.is_pinned(&context.workspace.resolve(folder));
    let inputs = || product.inputs.iter();
    Ok(ExportedModule {
        compiler: compiler.clone(),
        targets: product.targets.clone(),
        host: manifest::host_of(&product.unit, context),
        dependencies: manifest::dependencies_of(config, module.backend),
        settings: manifest::settings_of(context, planned),
        variables: SortedMap::new(),
        files: digests(context, inputs().flat_map(|it| it.own.read.iter()).map(str::to_owned))?,
        passed_over: SortedSet::new(),
        listings: SortedMap::new(),
        folders: inputs()
            .flat_map(Inputs::user_folders)
            .filter(is_own)
            .map(str::to_owned)
            .collect(),
        probed: inputs().flat_map(|it| it.own.probed.iter()).map(str::to_owned).collect(),
        images: product.bytes.iter().map(|bytes| bytes.digest().to_string()).collect(),
        ranges,
        module,
    })
}

fn digests(
    context: &Context,
    all: impl Iterator<Item = String>,
) -> Result<SortedMap<String, String>> {
    let with_digest = |file: String| {
        let bytes = files::read(&context.workspace.resolve(&file), limits::SOURCE_BYTES)?;
        Ok((file, manifest::digest_of_text(&bytes)))
    };
    all.collect::<SortedSet<_>>().into_iter().map(with_digest).collect()
}
