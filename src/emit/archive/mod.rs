//! The static library of the sources that have host code.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Console, Outputs};
use crate::compile::Built;
use crate::config::{Context, Variable};
use crate::error::{Error, Result};
use crate::exec::{Command, Worker};
use crate::files;
use crate::model::{ErrorCode, Format};

/// Archives the objects, which have been written, and has Cargo link them and what they need.
pub(crate) fn link(
    console: Console,
    outputs: &Outputs,
    built: &Built,
    worker: &Worker<'_>,
) -> Result<()> {
    let workspace = &worker.context().workspace;
    let real = built.products.iter().filter(|product| !product.module.stub);
    let images = real.flat_map(|product| &product.module.images);
    let objects = images.filter(|image| image.format == Format::Object);
    let mut objects: Vec<_> = objects.map(|image| workspace.out_dir.join(&image.file)).collect();
    objects.dedup();
    if objects.is_empty() {
        return Ok(());
    }
    let folder = outputs.folder("lib");
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    for (number, bytes) in built.linkages.values().flat_map(|linkage| &linkage.objects).enumerate()
    {
        objects.push(folder.join(format!("link-{number}.o")));
        files::write_if_changed(&objects[objects.len() - 1], bytes)?;
    }

    archive(outputs.name(), &objects, worker)?;

    console.directive("rustc-link-search", format_args!("native={}", workspace.out_dir.display()));
    console.directive("rustc-link-lib", format_args!("static={}", outputs.name()));
    for linkage in built.linkages.values() {
        for folder in &linkage.search_dirs {
            console.directive("rustc-link-search", format_args!("native={}", folder.display()));
        }
        for library in &linkage.libraries {
            console.directive("rustc-link-lib", library);
        }
    }
    Ok(())
}

fn archive(name: &str, objects: &[PathBuf], worker: &Worker<'_>) -> Result<()> {
    /// Keeps a command line within Windows' limit.
    const AT_ONCE: usize = 100;
    let Context { workspace, platform, .. } = worker.context();
    let archiver = archiver(worker.context())?;
    let is_msvc = platform.target.is_msvc();
    let file = if is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") };
    let file = workspace.out_dir.join(file);
    fs::remove_file(&file).ok();
    let is_lib_exe = is_msvc && !archiver.name().trim_end_matches(".exe").ends_with("ar");
    for (number, objects) in objects.chunks(AT_ONCE).enumerate() {
        let command = if is_lib_exe {
            let out = format!("-out:{}", file.display());
            archiver.clone().args(["-nologo", &out]).args((number > 0).then_some(&file))
        } else {
            // `D` leaves out dates and owners.
            archiver.clone().arg("cqsD").arg(&file)
        };
        worker.run(&command.args(objects))?;
    }
    Ok(())
}

/// The one that a variable of the `cc` crate names, or else that crate's choice.
fn archiver(Context { env, platform, .. }: &Context) -> Result<Command> {
    let named = Variable::archivers_for(platform).into_iter().find_map(|it| env.text(&it));
    if let Some(named) = named {
        let is_one_path = Path::new(&named).is_file();
        let mut words =
            named.split(|c: char| c.is_whitespace() && !is_one_path).filter(|it| !it.is_empty());
        return Ok(Command::new(words.next().unwrap_or("ar")).args(words));
    }
    let mut cc = cc::Build::new();
    cc.target(&platform.target.0).host(&platform.host.0).opt_level(0).debug(false);
    let usual =
        cc.cargo_metadata(false).cargo_warnings(false).try_get_archiver().map_err(|cause| {
            Error::new(ErrorCode::CompilerNotFound, format!("cannot find an archiver: {cause}"))
        })?;
    let command = Command::new(usual.get_program()).args(usual.get_args());
    let variables = usual.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?)));
    Ok(variables.fold(command, |command, (name, value)| command.env(name, value)))
}
