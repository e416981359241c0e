//! What the rest of a log says of a message's possible causes.

use super::facts::Topic;
use super::{Clue, Seen};
use crate::cuda::Code;
use crate::util::regex;

impl Seen {
    pub(super) fn narrow(&self, clue: &mut Clue) {
        // Only a loaded kernel module writes this line, in /proc/driver/nvidia/version.
        if clue.lists("not-given") && self.is_near(regex!("NVRM version: NVIDIA UNIX")) {
            clue.rule_out("no-gpu");
        }
        self.narrow_for_torch(clue);
    }

    /// PyTorch finds no GPU for many reasons, and its own version and the driver's settle two of them.
    fn narrow_for_torch(&self, clue: &mut Clue) {
        if !clue.lists("cpu-build") || !self.project().is_some_and(|project| project.base().is_torch()) {
            return;
        }
        let is_for_cpus = self.facts.count(Topic::CpuTorch) > 0;
        // A log that shows two builds is one of an installation, and does not tell which of them ran.
        let has_several = self.facts.values(Topic::TorchBuild).count() > 1
            || self.facts.count(Topic::Built) > 0
            || self.is_near(regex!("Uninstalling torch|but you have torch"));
        match (is_for_cpus, self.torch_build().filter(|_| !has_several)) {
            (true, None) if !has_several => {
                clue.settle_on(
                    "cpu-build",
                    Code::CpuOnlyBuild,
                    "this PyTorch is a build for CPUs: its version ends in +cpu",
                );
            }
            (false, Some(build)) => {
                clue.rule_out("cpu-build");
                match self.driver_major() {
                    Some(driver) if driver < build.major => {
                        let summary = format!(
                            "PyTorch was built for CUDA {build}, and the driver runs only CUDA {driver}"
                        );
                        clue.settle_on("old-driver", Code::DriverTooOld, summary);
                        self.offer_older_build(clue, Some(driver));
                    }
                    Some(_) => clue.rule_out("old-driver"),
                    None => {}
                }
            }
            _ => {}
        }
    }
}
