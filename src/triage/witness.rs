//! Whether a machine bears a log out. A log may come from anywhere, so local files are named only if all of it fits.

use itertools::Itertools;
use serde::Serialize;

use super::witness_packages;
use crate::catalogue::Part;
use crate::cuda::{Code, Fix, PtxIsa, Severity, history};
use crate::diagnose::{Finding, RULES, has_ecc_errors, has_lost_gpu};
use crate::machine::{Component, Machine};
use crate::messages::{Clue, Expect, State};
use crate::report::Report;
use crate::util::text::or_unknown;

/// Causes that can lie in a binary or a build which doctor never sees, so that its silence refutes nothing.
const OF_THE_PROGRAMS_FILES: &[Code] = &[
    Code::NoKernelImage,
    Code::PtxNewerThanDriver,
    Code::NvjitlinkTooOld,
    Code::ArchTooNew,
    Code::ArchRemoved,
    Code::LibdeviceMissing,
    Code::PtxasMissing,
    Code::HostCompilerUnsupported,
    Code::FrameworkCudaMismatch,
    Code::HeadersMissing,
    Code::CudaHomeInvalid,
];

#[derive(Clone, Debug, Serialize)]
pub struct Witness {
    pub bears_out: bool,
    pub summary: String,
    /// The files that have the log's versions.
    pub files: Vec<String>,
    /// The machine's own fix for the same trouble, or for its root cause.
    #[serde(skip)]
    pub fix: Option<Fix>,
    /// The index of that finding in the report.
    #[serde(skip)]
    pub finding: Option<usize>,
}

impl Witness {
    pub(super) fn new(bears_out: bool, summary: impl Into<String>) -> Self {
        Self { bears_out, summary: summary.into(), files: Vec::new(), fix: None, finding: None }
    }

    pub(super) fn of_finding(report: &Report, index: usize) -> Self {
        let own = &report.findings[index];
        Self { fix: own.fix.first().cloned(), finding: Some(index), ..Self::new(true, own.summary.as_str()) }
    }

    fn denial(why: &str) -> Self {
        Self::new(false, why)
    }
}

pub fn can_speak_to(clue: &Clue) -> bool {
    let has_check = RULES.iter().any(|rule| rule.code == clue.code && !rule.on_machine.is_empty());
    !clue.is_of_the_program
        && (has_check || !clue.expects.is_empty() || witness_packages::is_about_packages(clue))
}

/// `None` for a cause that no machine's state could show. `site_folder` is the one in the log's traceback.
pub fn ask(report: &Report, clue: &Clue, site_folder: Option<&str>) -> Option<Witness> {
    if !can_speak_to(clue) {
        return None;
    }
    if let Some(witness) = without_driver(report, clue, site_folder) {
        return Some(witness);
    }
    if witness_packages::is_about_packages(clue) {
        return witness_packages::ask(report, clue, site_folder);
    }
    if let Some(witness) = witness_packages::header_for_wheels(&report.machine, clue) {
        return Some(witness);
    }
    let mut files = Vec::new();
    for expect in &clue.expects {
        match meet(&report.machine, expect) {
            Ok(file) => files.extend(file),
            Err(why) => {
                return Some(Witness::denial(&format!("{why}, so the log is probably from elsewhere")));
            }
        }
    }
    // The machine's finding is the log's only if it is about the same files.
    let is_same = |own: &Finding| {
        own.code == clue.code
            && own.severity != Severity::Note
            && files.iter().all(|file| own.paths.contains(&file.path))
    };
    let is_users = |own: &Finding| clue.user.as_ref().is_some_and(|user| own.affects.contains(user));
    let same =
        report.findings.iter().positions(is_same).min_by_key(|index| !is_users(&report.findings[*index]));
    let root =
        same.and_then(|index| report.findings[..=index].iter().rposition(|own| own.caused_by.is_none()));
    let mut witness = match root {
        Some(root) => Witness::of_finding(report, root),
        None if !clue.expects.is_empty() => {
            Witness::new(true, "has what the log names, so it may be from here")
        }
        None if OF_THE_PROGRAMS_FILES.contains(&clue.code) => Witness::new(
            false,
            "cannot tell: doctor finds no such fault here, but does not see every program's own files",
        ),
        // With no driver, there was nothing to check.
        None if report.findings.iter().any(|own| own.code == Code::DriverMissing) => {
            Witness::new(false, "cannot tell: it has no NVIDIA driver that works")
        }
        None => Witness::denial("it shows no such fault now"),
    };
    witness.files = files.into_iter().map(describe).collect();
    Some(witness)
}

pub(super) fn describe(file: &Component) -> String {
    format!("{}: {}  {}", file.kind, or_unknown(file.version.as_ref()), file.path)
}

/// A machine with no driver gives 35 and the loader's errors too. One with no GPU may be just where the log is read.
fn without_driver(report: &Report, clue: &Clue, site_folder: Option<&str>) -> Option<Witness> {
    if clue.code != Code::DriverMissing && !clue.may_lack_driver {
        return None;
    }
    let index = report.findings.iter().position(|own| own.code == Code::DriverMissing)?;
    if report.findings[index].severity == Severity::Note {
        if site_folder.is_some_and(|folder| witness_packages::has_site(&report.machine, folder)) {
            let fix = "run it where there is an NVIDIA GPU (in a container, start that with --gpus all), or on the CPU";
            let summary = "is the environment in the log, and has no NVIDIA GPU and no driver";
            return Some(Witness { fix: Some(fix.into()), ..Witness::new(true, summary) });
        }
        return Some(Witness::new(
            true,
            "has no NVIDIA GPU and no driver, which is the cause if the log is from here",
        ));
    }
    Some(Witness::of_finding(report, index))
}

/// The file that meets an expectation, if it is about a file; or else what the machine lacks.
fn meet<'a>(machine: &'a Machine, expect: &Expect) -> Result<Option<&'a Component>, String> {
    let file = |part, fits: &dyn Fn(&Component) -> bool, lack: String| {
        copy_that(machine, part, fits).map(Some).ok_or(lack)
    };
    let state = |holds: bool, lack: String| if holds { Ok(None) } else { Err(lack) };
    let level = machine.driver_level();
    let other_driver =
        level.map_or("it has no driver".into(), |level| format!("its driver is for CUDA {level}"));
    match *expect {
        Expect::Reads(Part::LIBCUDA, isa) => {
            state(level.and_then(history::max_isa) == Some(isa), other_driver)
        }
        Expect::Release(Part::LIBCUDA, release) => state(level == Some(release), other_driver),
        Expect::Reads(part, isa) => file(
            part,
            &|copy| newest_isa(copy) == Some(isa),
            format!("it has no {part} that ends at PTX {isa}"),
        ),
        Expect::Release(part, release) => {
            file(part, &|copy| copy.level() == Some(release), format!("it has no {part} {release}"))
        }
        Expect::Before(part, release) => {
            let is_older = |copy: &Component| {
                copy.level().is_some_and(|own| own.major == release.major && own < release)
            };
            file(part, &is_older, format!("it has no {part} older than {release}"))
        }
        Expect::Lacks(part, arch) => file(
            part,
            &|copy| copy.has_target(arch) == Some(false),
            format!("it has no {part} that lacks {arch}"),
        ),
        Expect::ReadsIr(ir) => {
            let reads = |copy: &Component| {
                machine.toolkits.iter().any(|toolkit| toolkit.libnvvm == copy.path && toolkit.ir == Some(ir))
            };
            file(Part::LIBNVVM, &reads, format!("it has no libnvvm of IR {ir}"))
        }
        Expect::Emits(isa) => {
            let emits = |part| copy_that(machine, part, &|copy| newest_isa(copy) == Some(isa));
            let maker = [Part::LIBNVVM, Part::NVRTC, Part::NVCC].into_iter().find_map(emits);
            maker.map(Some).ok_or(format!("nothing on it emits PTX {isa}"))
        }
        Expect::Gpu(arch) => state(machine.gpu_archs().contains(&arch), format!("it has no {arch} GPU")),
        Expect::State(State::LostGpu) => state(has_lost_gpu(machine), "it has lost no GPU".into()),
        Expect::State(State::EccErrors) => {
            state(has_ecc_errors(machine), "its GPUs count no such error".into())
        }
        Expect::State(State::HasTriton) => {
            state(machine.consumer("triton").is_some(), "it has no Triton".into())
        }
    }
}

fn newest_isa(copy: &Component) -> Option<PtxIsa> {
    copy.ptx_isa.or(copy.release.and_then(history::max_isa))
}

/// A copy that something picks comes before one that only lies there.
fn copy_that<'a>(
    machine: &'a Machine,
    part: Part,
    fits: &dyn Fn(&Component) -> bool,
) -> Option<&'a Component> {
    let is_picked = |copy: &Component| {
        let mut searches = machine.consumers.iter().flat_map(|consumer| &consumer.searches);
        searches.any(|search| search.picked.as_ref() == Some(&copy.path))
    };
    machine.all(part).filter(|copy| !copy.is_ours() && fits(copy)).min_by_key(|copy| !is_picked(copy))
}
