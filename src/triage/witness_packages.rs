//! A log's missing or mismatched library, held against what this machine's packages really load.

use std::path::Path;

use itertools::Itertools;

use super::witness::Witness;
use crate::catalogue::{self, Named, Part};
use crate::cuda::{Code, Evidence, Release, Severity, history};
use crate::diagnose::Finding;
use crate::loader::Node;
use crate::machine::{Install, Machine};
use crate::messages::Clue;
use crate::report::Report;

/// A log shows only the symptom, so one of these in it may be any other on the machine: an undefined symbol, for
/// example, comes of a shadowed library as well as of two wheels that overwrite each other.
const OF_PACKAGES: &[Code] = &[
    Code::LibraryMissing,
    Code::CudartMissing,
    Code::NvrtcMissing,
    Code::LibraryMismatch,
    Code::LibraryShadowed,
    Code::PackageConflict,
    Code::CpuOnlyBuild,
];

/// Whether the packages' trees can say more of a clue than a finding's code would.
pub fn is_about_packages(clue: &Clue) -> bool {
    let is_open = clue.code == Code::CauseUnclear && clue.user.is_some();
    OF_PACKAGES.contains(&clue.code) || is_open
}

/// `site_folder` is the one that the log's traceback runs through.
pub fn ask(report: &Report, clue: &Clue, site_folder: Option<&str>) -> Option<Witness> {
    let machine = &report.machine;
    let is_from_here = site_folder.is_some_and(|folder| has_site(machine, folder));
    // A traceback through another environment says nothing of this one's faults or files.
    let may_be_from_here = is_from_here || site_folder.is_none();
    if may_be_from_here && let Some(index) = same_finding(report, clue) {
        let mut witness = Witness::of_finding(report, index);
        if clue.code == Code::CauseUnclear {
            witness.summary =
                format!("has a fault that may be the cause: {}", report.findings[index].summary);
        }
        return Some(witness);
    }
    if clue.code == Code::CauseUnclear {
        return None;
    }
    let missing = clue.subject.as_ref().filter(|named| clue.code == named.part.missing_code());
    if let Some(named) = missing {
        let copy = may_be_from_here.then(|| copy_elsewhere(machine, named)).flatten();
        let witness = copy.or_else(|| is_from_here.then(|| to_install(machine, named)).flatten());
        if witness.is_some() {
            return witness;
        }
    }
    let summary = match site_folder {
        Some(folder) if !is_from_here => {
            format!("cannot tell: the log is from {folder}, which was not examined; --env names another")
        }
        _ => "cannot tell: doctor finds no such fault here, but does not see every program's own files"
            .to_owned(),
    };
    Some(Witness::new(false, summary))
}

/// The machine's finding for the package that failed in the log, or for one that trips over the same library.
fn same_finding(report: &Report, clue: &Clue) -> Option<usize> {
    let mut users: Vec<&str> = Vec::new();
    for tree in &report.machine.loading.trees {
        if clue.subject.as_ref().is_some_and(|named| tree.roots.iter().any(|root| trips_over(root, named))) {
            users.push(&tree.name);
        }
    }
    let is_user = |name: &str| clue.user.as_ref().is_some_and(|user| is_same_name(user, name));
    // Another package's trouble with that library counts only if the one in the log fails through it.
    if users.iter().any(|name| is_user(name)) {
        users.retain(|name| is_user(name));
    }
    // A build for CPUs that has overwritten the one for GPUs is a conflict to `doctor`, and loads without a fault.
    let has_overwritten = |own: &Finding| {
        let names_user = |fact: &Evidence| matches!(fact, Evidence::Package { name, .. } if is_user(name));
        clue.code == Code::CpuOnlyBuild
            && own.code == Code::PackageConflict
            && own.evidence.iter().any(names_user)
    };
    let concerns = |own: &Finding| match &clue.subject {
        // What a package opens by name is in no tree, and has a code of its own.
        Some(named) if users.is_empty() => {
            named.part.entry().missing == Some(own.code) && own.affects.iter().any(|name| is_user(name))
        }
        Some(_) => own.affects.iter().any(|name| users.contains(&name.as_str())),
        None => own.affects.iter().any(|name| is_user(name)) || has_overwritten(own),
    };
    let candidates = report.findings.iter().enumerate().filter(|(_, own)| {
        own.severity != Severity::Note && OF_PACKAGES.contains(&own.code) && concerns(own)
    });
    let (index, _) = candidates.min_by_key(|(_, own)| {
        (!has_overwritten(own), !own.affects.iter().any(|name| is_user(name)), own.code != clue.code)
    })?;
    report.findings[..=index].iter().rposition(|own| own.caused_by.is_none())
}

/// A module's name has underscores where its package's has hyphens, and Numba's CUDA target has a package of its own.
fn is_same_name(user: &str, name: &str) -> bool {
    let user = user.replace('_', "-");
    user == name || user == format!("{name}-2-cuda") || format!("{user}-cuda") == name
}

fn trips_over(node: &Node, named: &Named) -> bool {
    let is_it =
        node.part.is_some_and(|part| part.head() == named.part.head()) && fits_version(named, &node.name);
    (is_it && (node.is_broken() || node.is_shadowed()))
        || node.children.iter().any(|child| trips_over(child, named))
}

/// Whether a file's name has the version that the log asks for, if the log asks for one.
fn fits_version(named: &Named, file: &str) -> bool {
    let Some(wanted) = &named.version else { return true };
    let version = catalogue::by_file(file).and_then(|own| own.version);
    version.is_some_and(|version| version == *wanted || version.starts_with(&format!("{wanted}.")))
}

/// A saved report may have `~` for the home folder, so only the end of the path is compared.
pub fn has_site(machine: &Machine, folder: &str) -> bool {
    let mut sites = machine.python.iter().flat_map(|python| &python.sites);
    sites.any(|site| Path::new(folder).ends_with(site.strip_prefix("~").unwrap_or(site)))
}

/// The very library is on this machine, where the program did not look.
fn copy_elsewhere(machine: &Machine, named: &Named) -> Option<Witness> {
    named.version.as_ref()?;
    let mut copies =
        machine.all(named.part).filter(|copy| !copy.is_ours() && copy.error.is_none() && copy.role.is_none());
    let copy = copies.find(|copy| fits_version(named, &copy.path.name()))?;
    let mut witness =
        Witness::new(true, "has that library, in a folder where the program may not have looked");
    witness.files.push(super::witness::describe(copy));
    witness.fix = Install::new(machine).add_library_folder(copy.path.parent()?).fix();
    Some(witness)
}

/// NVIDIA's wheel of nvcc comes without the headers of CUDA's libraries, and finds them once their wheels are beside it.
pub fn header_for_wheels(machine: &Machine, clue: &Clue) -> Option<Witness> {
    let part = clue.subject.as_ref().filter(|_| clue.code == Code::HeadersMissing)?.part.head();
    let nvcc = machine.all(Part::NVCC).exactly_one().ok()?;
    let level = nvcc.release?.level();
    let is_beside_nvcc = part.entry().extra.is_some() && nvcc.package.as_ref()?.name == "nvidia-cuda-nvcc";
    if !is_beside_nvcc || machine.package(&part.wheel(level.major)?).is_some() {
        return None;
    }
    let mut witness = Witness::new(true, format!("has the wheel of nvcc {level}, and not that of {part}"));
    witness.fix = Install::new(machine).add_wheel(part, level, None)?.fix();
    Some(witness)
}

fn to_install(machine: &Machine, named: &Named) -> Option<Witness> {
    let part = named.part;
    let built = machine.consumers.iter().find_map(|consumer| consumer.built_for);
    let fits = |release: &Release| named.majors.is_empty() || named.majors.contains(&release.major);
    let level = built.filter(fits).or_else(|| history::last_of_major(*named.majors.last()?))?.level();
    if machine.wheel_in_the_way(part, level.major).is_some() {
        return None;
    }
    let soname = format!("{}.{}", part.entry().file, named.version.as_ref()?);
    let folder = machine.site_for_wheels()?.join(part.wheel_folder(level.major)?);
    let install = Install::new(machine).add_wheel(part, level, Some(&soname))?.add_library_folder(folder);
    let mut witness = Witness::new(true, format!("is the environment in the log, and has no {soname}"));
    witness.fix = install.fix();
    Some(witness)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loader::{Problem, Tree};
    use crate::triage::explain::Explanation;
    use crate::util::Cancel;

    /// A machine on which PyTorch lacks cuDNN 9.
    fn broken() -> Report {
        let mut report = Report::of(Machine::default());
        let node = Node {
            name: "libcudnn.so.9".into(),
            part: Some(Part::CUDNN),
            problem: Some(Problem::Missing),
            ..Node::default()
        };
        report.machine.loading.trees.push(Tree {
            name: "torch".into(),
            roots: vec![node],
            ..Tree::default()
        });
        let finding = Finding::new(Code::LibraryMissing, Severity::Error, "torch lacks cuDNN");
        report.findings = vec![finding.affects("torch").fix("its own fix")];
        report
    }

    fn first_fix(log: &str, report: &Report) -> String {
        let mut explanation =
            Explanation::of(crate::messages::scan(log.as_bytes(), &Cancel::default()).unwrap());
        explanation.hold_against(report, "here");
        explanation.findings[0].finding.fix[0].text().to_owned()
    }

    fn takes_the_machines_fix(log: &str) -> bool {
        first_fix(log, &broken()) == "its own fix"
    }

    #[test]
    fn an_overwritten_gpu_build_comes_before_the_libraries_that_it_would_miss() {
        let mut report = Report::of(Machine::default());
        let owner = Evidence::Package { name: "onnxruntime".into(), version: "1.22.0".into() };
        report.findings = vec![
            Finding::new(Code::CpuOnlyBuild, Severity::Warning, "no cuBLAS")
                .affects("onnxruntime")
                .fix("add cuBLAS"),
            Finding::new(Code::PackageConflict, Severity::Warning, "overwritten").with(owner).fix("keep one"),
        ];
        assert_eq!(
            first_fix("'CUDAExecutionProvider' is not in available provider names", &report),
            "keep one"
        );
    }

    #[test]
    fn a_header_gets_the_wheel_that_goes_beside_nvccs() {
        const LOG: &str = "k.cu:1:10: fatal error: cublas_v2.h: No such file or directory";
        let mut machine = Machine::default();
        let wheel = machine.add_package("nvidia-cuda-nvcc", "13.0.88");
        machine.add_file(Part::NVCC, "13.0.88", "/env/site/nvidia/cu13/bin/nvcc").package = Some(wheel);
        assert_eq!(first_fix(LOG, &Report::of(machine.clone())), "pip install 'nvidia-cublas==13.*'");
        machine.add_package("nvidia-cublas", "13.0.2");
        assert!(first_fix(LOG, &Report::of(machine)).contains("include folder"));
    }

    #[test]
    fn only_a_fault_of_the_same_library_and_version_lends_its_fix() {
        assert!(takes_the_machines_fix("ImportError: libcudnn.so.9: cannot open shared object file"));
        assert!(!takes_the_machines_fix("ImportError: libcudnn.so.8: cannot open shared object file"));
        let elsewhere = "  File \"/srv/venv/lib/python3.12/site-packages/torch/__init__.py\", line 1\n";
        assert!(!takes_the_machines_fix(&format!(
            "{elsewhere}ImportError: libcudnn.so.9: cannot open shared object"
        )));
        assert!(!takes_the_machines_fix("ImportError: libnccl.so.2: cannot open shared object file"));
        assert!(!takes_the_machines_fix("RuntimeError: operator torchvision::nms does not exist"));
    }
}
