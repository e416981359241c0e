//! Messages about the driver, held against the versions that the log gives.

use crate::catalogue::Part;
use crate::cuda::{Code, Fix, Release, history};
use crate::messages::versions::parse_release;
use crate::messages::{Clue, Expect, Rank, Seen};
use crate::util::regex;

pub fn upgrade_driver(level: Release) -> String {
    let floor = history::driver_floor(level.major).filter(|_| level.minor == 0);
    let floor = floor.map(|floor| format!(" (version {floor} and up)")).unwrap_or_default();
    format!("upgrade to a driver for CUDA {} or later{floor}", history::published_from(level))
}

pub fn mismatch(seen: &Seen, mut clue: Clue) -> Clue {
    if let Some(module) = seen.nearest(regex!(r"NVRM version:.*? ([0-9]+\.[0-9.]+) ")) {
        clue.note("module", module);
    }
    if let Some(library) = seen.nearest(regex!(r"NVML library version: ([0-9.]+)")) {
        clue.note("library", library);
    }
    clue
}

pub fn too_old(seen: &Seen, mut clue: Clue) -> Clue {
    let level = parse_release(seen.group("level"));
    if let Some(level) = level {
        clue.note("driver", format!("CUDA {level}"));
        clue.expects.push(Expect::Release(Part::LIBCUDA, level));
    }
    // It checks the driver before it chooses a runtime.
    if seen.says("This version of CUDA.jl") {
        clue.fixes = vec!["upgrade the driver".into(), "use an older version of CUDA.jl".into()];
        return clue;
    }
    seen.offer_older_build(&mut clue, level.map(|level| level.major).or(seen.driver_major()));
    clue
}

pub fn insufficient(seen: &Seen, mut clue: Clue) -> Clue {
    let major = seen.driver_major();
    if let Some(major) = major {
        clue.note("the log", format!("shows a driver for CUDA {major}"));
    }
    // No runtime is of a newer major release than such a driver.
    if major >= Some(history::NEWEST.major) {
        clue.summary = "the CUDA runtime did not reach the driver, which is new enough (35)".into();
        clue.code = Code::DriverMissing;
        clue.rule_out("old-driver");
        clue.rule_out("no-gpu");
    } else if clue.candidates.first().is_some_and(|likeliest| likeliest.name == Some("old-driver")) {
        seen.offer_older_build(&mut clue, major);
    }
    clue
}

pub fn required(seen: &Seen, mut clue: Clue) -> Option<Clue> {
    clue.fix(upgrade_driver(parse_release(seen.group("level"))?));
    Some(clue)
}

/// A program that asks for a function in a way that a newer driver has given up gets this too.
pub fn newer_call(seen: &Seen, mut clue: Clue) -> Option<Clue> {
    // Only the program's own banner tells what it was built with. An nvcc in the log need not be that.
    let built = seen.nearest(regex!(r"CUDA Toolkit:? ([0-9]+\.[0-9]), Driver")).and_then(Release::parse);
    let (Some(built), Some(driver)) = (built, seen.driver()) else {
        // No driver is too old for this function, so the line that names it has the cause.
        return (!seen.is_near(regex!(r"'cuDeviceGetUuid' \(CUDA error 1\)"))).then_some(clue);
    };
    clue.note("the log", format!("shows a build with CUDA {built}, and a driver for CUDA {driver}"));
    if driver == built {
        return Some(clue);
    }
    clue.candidates.clear();
    clue.rank = Rank::Root;
    if driver > built {
        let is_warp = seen.is_near(regex!("Warp "));
        let who = if is_warp { "Warp".to_owned() } else { seen.who() };
        clue.code = Code::ToolkitUnsupported;
        clue.summary = format!(
            "{who} is older than the driver, and asks for a function in a way that CUDA {driver} no longer answers"
        );
        clue.fixes = vec![if is_warp {
            Fix::command("pip install -U warp-lang")
        } else {
            format!("upgrade {who}").into()
        }];
        clue.is_of_the_program = true;
    } else {
        clue.fixes = vec![upgrade_driver(built).into(), format!("use a build for CUDA {driver}").into()];
    }
    Some(clue)
}

pub fn invalid_image(seen: &Seen, mut clue: Clue) -> Clue {
    if let Some(major) = seen.driver_major() {
        clue.note("the log", format!("shows a driver for CUDA {major}"));
    }
    if seen.is_near(regex!("Triton")) {
        clue.note("note", "Triton assembles with its own ptxas, whatever PyTorch was built with; TRITON_PTXAS_PATH replaces it");
    }
    clue
}

pub fn no_device(seen: &Seen, clue: Clue) -> Clue {
    if seen.is_windows() || !seen.is_near(regex!("/wsl/|WSL2|microsoft-standard")) {
        return clue;
    }
    let summary = "CUDA sees no GPU inside WSL (100); a Linux driver's libcuda usually hides WSL's own";
    let mut clue = Clue::new(Code::WslLibcuda, Rank::Symptom, summary);
    clue.note("to tell", "`ldconfig -p | grep libcuda` should list /usr/lib/wsl/lib first");
    clue.fix(Fix::command(
        "export LD_LIBRARY_PATH=/usr/lib/wsl/lib\"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"",
    ));
    clue.fix("remove the Linux driver packages; WSL gets its driver from Windows");
    clue
}
