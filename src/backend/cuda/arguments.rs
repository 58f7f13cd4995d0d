//! One module's settings, as nvcc's arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Toolkit, variables};
use crate::backend::shared::flags;
use crate::config::Context;
use crate::error::{Error, Result};
use crate::exec::Command;
use crate::model::{CudaTarget, ErrorCode};
use crate::plan::Unit;

const TARGET_FLAGS: &[&str] =
    &["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];
const PHASE_FLAGS: &[&str] = &[
    "-o",
    "--output-file",
    "-c",
    "--compile",
    "-dc",
    "--device-c",
    "-E",
    "--preprocess",
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "-x",
    "--x",
    "-M",
    "-MM",
    "-MD",
    "-MMD",
    "-MF",
];
const DEBUG_FLAGS: &[&str] = &["-G", "--device-debug"];
const LINE_FLAGS: &[&str] = &["-lineinfo", "--generate-line-info"];

pub(super) struct Arguments<'a> {
    pub(super) unit: &'a Unit,
    /// As machine code: `sm_90`.
    pub(super) architecture: CudaTarget,
    pub(super) source: PathBuf,
    /// The user asked for line or debug information, so it stays in the bytes.
    pub(super) keeps_lines: bool,
    /// The one command that does what all our steps do, for the user to repeat a failure with.
    pub(super) plain: Command,
    /// nvcc with the architecture and the user's flags, which every step has.
    base: Command,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        toolkit: &Toolkit,
        unit: &'a Unit,
        architecture: CudaTarget,
        context: &Context,
    ) -> Result<Self> {
        check_flags(&unit.options.flags)?;
        let source = context.workspace.argument(&unit.source);
        // nvcc hands its arguments to a shell, which would expand or run what follows these.
        let paths = [&source, &context.workspace.out_dir].into_iter().chain(&unit.options.include);
        if let Some(path) =
            paths.into_iter().find(|path| path.to_string_lossy().contains(['$', '`', '"']))
        {
            let title = format!("nvcc cannot take the path {}", path.display());
            return Err(Error::new(ErrorCode::BadSource, title)
                .help("rename it, without `$`, `\"` and backticks"));
        }

        let ambient = [variables::PREPEND_FLAGS, variables::APPEND_FLAGS]
            .map(|variable| context.env.text(&variable));
        let ambient =
            ambient.iter().flatten().flat_map(|flags| flags.split_whitespace().map(str::to_owned));
        let all_flags: Vec<_> = ambient.chain(unit.options.flags.iter().cloned()).collect();
        let keeps_lines = flags::find(&all_flags, &[DEBUG_FLAGS, LINE_FLAGS].concat()).is_some();

        let base = toolkit.nvcc().arg(format!("-arch={architecture}")).args(&unit.options.flags);
        let mut arguments =
            Self { unit, architecture, source, keeps_lines, plain: Command::default(), base };
        let product = context.workspace.out_dir.join("repeated.cubin");
        arguments.plain = arguments.on_source("-cubin").arg("-o").arg(product);
        Ok(arguments)
    }

    /// nvcc in `phase`, for a file that an earlier step made.
    pub(super) fn phase(&self, phase: &str) -> Command {
        self.base.clone().arg(phase).repeat_as(&self.plain)
    }

    /// nvcc in `phase`, on the user's source.
    pub(super) fn on_source(&self, phase: &str) -> Command {
        self.phase(phase).args(preprocessor_flags(self.unit)).args(["-x", "cu"]).arg(&self.source)
    }

    /// What decides the output of a step, beside its input file and the tools.
    pub(super) fn key(&self) -> impl std::hash::Hash + '_ {
        (self.architecture, &self.unit.options.flags)
    }
}

/// The unit's include folders and defines.
pub(super) fn preprocessor_flags(unit: &Unit) -> Vec<OsString> {
    // nvcc splits a value at each comma that is not escaped.
    let escaped = |text: &str| text.replace(',', "\\,");
    let includes = unit
        .options
        .include
        .iter()
        .map(|folder| format!("-I{}", escaped(&folder.to_string_lossy())));
    let defines =
        unit.options.defines.iter().map(|(name, value)| format!("-D{name}={}", escaped(value)));
    includes.chain(defines).map(OsString::from).collect()
}

pub(super) fn check_flags(user_flags: &[String]) -> Result<()> {
    flags::refuse(user_flags, "nvcc", TARGET_FLAGS, PHASE_FLAGS)
}
