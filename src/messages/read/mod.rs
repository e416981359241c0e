//! The readers of messages whose meaning depends on what they name, or on the rest of the log.

mod build_inputs;
mod builds;
mod driver;
mod files;
mod ir;
mod names;
mod ptx;
mod removed;
mod runs;
mod statuses;
mod symbols;
mod targets;

use std::ops::Range;

use serde::Deserialize;

use super::{Clue, Seen};

/// What kind of thing a message says. The groups that each entry must have are in backquotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A library, header or program was not found, in any wording.
    MissingFile,
    /// The line names a part, and says in words of its own that something is missing.
    MissingPart,
    /// The trouble counts only if it is in one of the projects that we know.
    OfKnownProject,
    /// It counts only in a project that does nothing without a GPU.
    OfGpuProject,
    /// `symbol` is not defined.
    MissingSymbol,
    /// A compiler does not know a name that a release of the toolkit removed.
    RemovedName,
    /// `library` returned the status `number`.
    NumberedStatus,
    /// `library` is older than its user needs.
    NewerLibrary,
    /// The framework was `built` with a newer cuDNN than it loaded.
    OlderCudnn,

    /// A compiler does not have `arch`.
    UnknownTarget,
    /// The code needs `arch` or higher.
    NeedsTarget,
    /// The instruction exists only on other targets.
    NotOnTarget,
    /// The PTX's `.target` does not suit the one that ptxas was run for.
    OtherTarget,
    /// The instruction `name` exists only with `.sync`.
    WithoutSync,
    /// Nothing defines the device function `name`.
    Unresolved,
    /// The PTX is of version `given`, and its reader ends at `newest`.
    PtxTooNew,
    /// A library needs nvJitLink `major`.`minor`.
    JitLinkSymbol,
    NoKernelImage,
    /// A package wants a newer GPU than it believes to have.
    GpuTooOld,

    IrVersion,
    DataLayout,
    Triple,
    UnknownIntrinsic,
    /// LLVM `producer` wrote the bitcode, and LLVM `reader` could not read it.
    NewerBitcode,

    DriverMismatch,
    /// The driver, whose level may be in `level`, is older than the package.
    DriverTooOld,
    /// As `DriverTooOld`, but having no driver gives the same message.
    DriverInsufficient,
    /// The image wants a driver for `level`.
    DriverRequired,
    NewerDriverCall,
    InvalidImage,
    NoDevice,
    /// The library's version, `version`, may predate the GPU.
    NcclInternal,

    /// The nvcc of a build, `nvcc`, is not of PyTorch's release.
    NvccAgainstTorch,
    NoToolkit,
    HostCompiler,
    CpuTorch,
    /// A framework failed in one of CUDA's libraries, and is best given its own copies.
    OwnLibraries,

    FailedAssertion,
    /// `count` tests were skipped, and none ran.
    NothingRan,
}

type Finder = fn(&str) -> Option<Range<usize>>;

impl Cause {
    /// For a shape that no pattern can describe: the function that finds the name in a line.
    pub(super) fn finder(self) -> Option<Finder> {
        match self {
            Self::MissingFile => Some(names::find),
            Self::MissingPart => Some(names::find_anywhere),
            Self::MissingSymbol => Some(symbols::find),
            Self::RemovedName => Some(removed::find),
            _ => None,
        }
    }
}

/// Completes the table's clue, or withdraws it.
pub fn complete(cause: Cause, seen: &Seen, clue: Clue) -> Option<Clue> {
    match cause {
        Cause::MissingFile => files::missing(seen),
        Cause::MissingPart => files::missing_in_any_words(seen),
        Cause::OfKnownProject => seen.own_project().map(|_| clue),
        Cause::OfGpuProject => seen.own_project().filter(|project| !project.is_framework).map(|_| clue),
        Cause::MissingSymbol => symbols::missing(seen),
        Cause::RemovedName => removed::read(seen),
        Cause::NumberedStatus => statuses::numbered(seen),
        Cause::NewerLibrary => Some(statuses::newer_library(seen, clue)),
        Cause::OlderCudnn => Some(statuses::older_cudnn(seen, clue)),
        Cause::UnknownTarget => targets::unknown(seen, clue),
        Cause::NeedsTarget => targets::needed(seen, clue),
        Cause::NoKernelImage => Some(targets::no_image(seen, clue)),
        Cause::GpuTooOld => Some(targets::gpu_too_old(seen, clue)),
        Cause::PtxTooNew => ptx::too_new(seen),
        Cause::JitLinkSymbol => ptx::jit_link_symbol(seen, clue),
        Cause::Unresolved => Some(ptx::unresolved(seen, clue)),
        Cause::IrVersion => Some(ir::version(seen, clue)),
        Cause::DataLayout => Some(ir::data_layout(seen, clue)),
        Cause::NewerBitcode => ir::newer_bitcode(seen, clue),
        Cause::DriverMismatch => Some(driver::mismatch(seen, clue)),
        Cause::DriverTooOld => Some(driver::too_old(seen, clue)),
        Cause::DriverInsufficient => Some(driver::insufficient(seen, clue)),
        Cause::DriverRequired => driver::required(seen, clue),
        Cause::NewerDriverCall => driver::newer_call(seen, clue),
        Cause::InvalidImage => Some(driver::invalid_image(seen, clue)),
        Cause::NoDevice => Some(driver::no_device(seen, clue)),
        Cause::NcclInternal => Some(statuses::nccl_internal(seen, clue)),
        Cause::OwnLibraries => Some(statuses::own_libraries(seen, clue)),
        Cause::NvccAgainstTorch => Some(builds::nvcc_against_torch(seen, clue)),
        Cause::NoToolkit => Some(builds::no_toolkit(seen, clue)),
        Cause::HostCompiler => builds::host_compiler(seen, clue),
        Cause::CpuTorch => Some(builds::cpu_torch(seen, clue)),
        Cause::FailedAssertion => runs::failed_assertion(seen, clue),
        Cause::NothingRan => runs::nothing_ran(seen, clue),
        // The table says all of these that a log can show. A compile, which has the module, says more.
        Cause::NotOnTarget
        | Cause::OtherTarget
        | Cause::WithoutSync
        | Cause::Triple
        | Cause::UnknownIntrinsic => Some(clue),
    }
}
