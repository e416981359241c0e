//! The one place that words install commands: with the environment's own installer, and the versions that its
//! packages pin.

use std::path::PathBuf;

use super::{Consumer, Machine};
use crate::catalogue::{self, Part, Reading};
use crate::cuda::{Fix, Release, numbers};
use crate::search::{EnvKind, Installer, Package, Pin};
use crate::util::text::{and_list, join, quote};
use crate::util::{FilePath, regex, unique};

/// A change to the examined environment. On a default `Machine` it is plain `pip`.
#[derive(Clone)]
pub struct Install<'a> {
    machine: &'a Machine,
    remove: Vec<String>,
    add: Vec<String>,
    restore: Vec<String>,
    rebuild: Vec<String>,
    from_conda: Vec<String>,
    /// Packages to restore that no index is known to have.
    of_unknown_origin: Vec<String>,
    library_folders: Vec<PathBuf>,
}

impl<'a> Install<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            remove: Vec::new(),
            add: Vec::new(),
            restore: Vec::new(),
            rebuild: Vec::new(),
            from_conda: Vec::new(),
            of_unknown_origin: Vec::new(),
            library_folders: Vec::new(),
        }
    }

    /// Installs from PyPI, by a requirement such as `torch==2.6.0`.
    pub fn add(mut self, requirement: impl Into<String>) -> Self {
        self.add.push(requirement.into());
        self
    }

    /// Installs from conda-forge.
    pub fn add_from_conda(mut self, package: impl Into<String>) -> Self {
        self.from_conda.push(package.into());
        self
    }

    /// Uninstalls a wheel first.
    pub fn remove(mut self, name: impl Into<String>) -> Self {
        self.remove.push(name.into());
        self
    }

    /// Writes the files of an installed package again, and touches no other package.
    pub fn restore(mut self, package: &Package) -> Self {
        let requirement = format!("{}=={}", package.name, package.version);
        if package.installer == Installer::Conda {
            self.from_conda.splice(..0, ["--force-reinstall".to_owned(), requirement]);
            return self;
        }
        // PyPI has no build with a local version, such as 2.6.0+cu124.
        if let Some((_, build)) = package.version.split_once('+') {
            let is_pytorchs = package.name.starts_with("torch") || package.name == "xformers";
            if is_pytorchs && regex!(r"^(cu[0-9]+|cpu)$").is_match(build) {
                self.restore.push(format!("--extra-index-url=https://download.pytorch.org/whl/{build}"));
            } else {
                self.of_unknown_origin.push(format!("{} {}", package.name, package.version));
                return self;
            }
        }
        self.restore.push(requirement);
        self
    }

    /// Builds an installed package again, against what is installed beside it.
    pub fn rebuild(mut self, package: &Package) -> Self {
        let public = package.version.split('+').next().unwrap_or_default();
        self.rebuild.extend([
            "--no-binary".to_owned(),
            package.name.clone(),
            format!("{}=={public}", package.name),
        ]);
        self
    }

    /// Builds the project in a folder again, against what is installed.
    pub fn rebuild_from(mut self, folder: &FilePath, editable: bool) -> Self {
        if editable {
            self.rebuild.push("-e".to_owned());
        }
        self.rebuild.push(folder.to_string());
        self
    }

    /// Installs the wheel that holds a part for a release of CUDA. `soname` is the name by which it is wanted.
    /// `None` if NVIDIA publishes no such wheel.
    pub fn add_wheel(self, part: Part, level: Release, soname: Option<&str>) -> Option<Self> {
        let wheel = part.wheel(level.major)?;
        let versions = if part.head().entry().version == Reading::Stated {
            // Such a library has versions of its own, which begin with the number in its soname.
            let soname = soname.map(str::to_owned).or(part.head().soname(level.major));
            let version = soname.and_then(|soname| catalogue::by_file(&soname)?.version);
            let number = version.and_then(|version| numbers(&version).first().copied());
            let fallback = number.filter(|number| *number > 1).map(|number| format!("=={number}.*"));
            self.machine.pin_on(&wheel).or(fallback).unwrap_or_default()
        } else {
            let is_of_level =
                |pin: &String| numbers(pin.trim_start_matches("==")).starts_with(&[level.major, level.minor]);
            self.machine.pin_on(&wheel).filter(is_of_level).unwrap_or(format!("=={level}.*"))
        };
        Some(self.add(format!("{wheel}{versions}")))
    }

    /// Afterwards, puts a folder at the front of `LD_LIBRARY_PATH`.
    pub fn add_library_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.library_folders.push(folder.into());
        self
    }

    /// For a package that asks only the loader: installs the wheels that are not there yet, and puts the folders
    /// of all on `LD_LIBRARY_PATH`.
    pub fn onto_library_path(mut self, parts: &[Part], level: Release) -> Option<Self> {
        for part in parts {
            let site = match self.machine.package(&part.wheel(level.major)?) {
                Some(package) => &package.location,
                None => {
                    self = self.add_wheel(*part, level, None)?;
                    self.machine.site_for_wheels()?
                }
            };
            self = self.add_library_folder(site.join(part.wheel_folder(level.major)?));
        }
        Some(self)
    }

    /// Removes the wheels of other major releases that lie in the very folders which those of `major` will use.
    pub fn make_room_for(mut self, major: u32) -> Self {
        for part in Part::all().filter(|part| part.head() == *part) {
            if let Some(package) = self.machine.wheel_in_the_way(part, major) {
                self.remove.push(package.name.clone());
            }
        }
        self
    }

    /// `None` if there is nothing to do.
    pub fn fix(&self) -> Option<Fix> {
        if !self.add.is_empty() && self.machine.has_only_the_systems_packages() {
            let packages = join(unique(&self.add).into_iter().map(quote), " ");
            return Some(Fix::advice(format!(
                "this Python belongs to the system, so make an environment with python3 -m venv, and there run pip install {packages}"
            )));
        }
        let command = self.command();
        if self.of_unknown_origin.is_empty() {
            return command;
        }
        let by_hand =
            Fix::advice(format!("install {} again, from where it came", and_list(&self.of_unknown_origin)));
        Some(match command {
            Some(command) => command.then(by_hand),
            None => by_hand,
        })
    }

    fn command(&self) -> Option<Fix> {
        let mut commands = Vec::new();
        if !self.remove.is_empty() {
            commands.push(self.pip(Verb::Uninstall, &self.remove));
        }
        if !self.from_conda.is_empty() {
            commands.push(self.conda());
        }
        if !self.add.is_empty() {
            commands.push(self.pip(Verb::Install, &self.add));
        }
        if !self.restore.is_empty() {
            commands.push(self.pip(Verb::Restore, &self.restore));
        }
        if !self.rebuild.is_empty() {
            commands.push(self.pip(Verb::Rebuild, &self.rebuild));
        }
        if !self.library_folders.is_empty() {
            let folders = join(unique(&self.library_folders).into_iter().map(quote), ":");
            commands
                .push(format!("export LD_LIBRARY_PATH={folders}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\""));
        }
        if commands.is_empty() { None } else { Some(Fix::command(commands.join(" && "))) }
    }

    fn pip(&self, verb: Verb, packages: &[String]) -> String {
        let packages = join(unique(packages).into_iter().map(quote), " ");
        let words = match verb {
            Verb::Install => "install",
            Verb::Restore => "install --force-reinstall --no-deps",
            Verb::Rebuild => "install --force-reinstall --no-deps --no-cache-dir --no-build-isolation",
            Verb::Uninstall => "uninstall",
        };
        let yes = if verb == Verb::Uninstall { " -y" } else { "" };
        let Some(python) = &self.machine.python else { return format!("pip {words}{yes} {packages}") };
        let interpreter = quote(python.interpreter());
        if python.installer == Installer::Uv && self.machine.system.lacks_uv {
            // uv puts no pip into its environments.
            return format!("{interpreter} -m ensurepip && {interpreter} -m pip {words}{yes} {packages}");
        }
        if python.installer == Installer::Uv {
            return format!("uv pip {words} --python {interpreter} {packages}");
        }
        // The packages at fault were put into this Python against its marker, and only the same option reaches them.
        let insist = if python.externally_managed { " --break-system-packages" } else { "" };
        // Beside a system's Python, a bare `pip` may be another's, or not be there at all.
        if python.active && python.kind != EnvKind::System {
            format!("pip {words}{yes} {packages}")
        } else {
            format!("{interpreter} -m pip {words}{yes}{insist} {packages}")
        }
    }

    fn conda(&self) -> String {
        let program = self.machine.system.conda_program.as_deref().unwrap_or("conda");
        let prefix = match &self.machine.python {
            Some(python) if !python.active => format!(" -p {}", quote(&python.prefix)),
            _ => String::new(),
        };
        let packages = join(unique(&self.from_conda).into_iter().map(quote), " ");
        format!("{} install -y{prefix} -c conda-forge {packages}", quote(program))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Install,
    Restore,
    Rebuild,
    Uninstall,
}

impl Machine {
    /// Whether the examined environment is conda's.
    pub fn uses_conda(&self) -> bool {
        self.python.as_ref().is_some_and(|python| python.installer == Installer::Conda)
    }

    /// The system manages this Python, and nobody has put a GPU package into it with pip.
    fn has_only_the_systems_packages(&self) -> bool {
        let is_managed = self.python.as_ref().is_some_and(|python| python.externally_managed);
        is_managed
            && self.packages.iter().all(|package| {
                package.location.starts_with("/usr/lib") || package.location.starts_with("/usr/lib64")
            })
    }

    /// The site folder into which the installer will put a wheel.
    pub fn site_for_wheels(&self) -> Option<&FilePath> {
        let python = self.python.as_ref()?;
        let is_wheel = |package: &&Package| package.installer != Installer::Conda;
        match python.kind {
            // That depends on who runs pip, so we go by where it has put the others.
            EnvKind::System => self.packages.iter().find(is_wheel).map(|package| &package.location),
            _ => python.sites.iter().find(|site| site.starts_with(&*python.prefix)),
        }
    }

    /// The version of a wheel that installed packages ask for, such as `==12.4.127`.
    fn pin_on(&self, wheel: &str) -> Option<String> {
        let pin = self.loading.pin(wheel)?;
        if pin.specifier.is_empty() { None } else { Some(pin.specifier.clone()) }
    }

    /// The requirement by which a package other than this consumer cannot do without a wheel.
    pub fn required_by_another(&self, wheel: &str, consumer: &Consumer) -> Option<&Pin> {
        // NVIDIA's wheels ask for each other, and move together.
        let is_another =
            |pin: &Pin| Some(&pin.by) != consumer.package.as_ref() && !pin.by.starts_with("nvidia-");
        let pins = self
            .loading
            .pins
            .iter()
            .filter(|pin| pin.name == wheel && pin.extra.is_none() && is_another(pin));
        pins.min_by_key(|pin| !pin.is_exact())
    }

    /// Whether an installed package needs another major release of this one. cuda-python is only a pin, and moves with it.
    pub fn is_held_from_major(&self, package: &str, major: u32) -> bool {
        let is_firm = |pin: &&Pin| pin.name == package && pin.extra.is_none() && pin.by != "cuda-python";
        self.loading.pins.iter().filter(is_firm).any(|pin| !pin.allows_major(major))
    }

    /// An installed wheel of another major release, whose files a part's wheel for `major` would overwrite.
    pub fn wheel_in_the_way(&self, part: Part, major: u32) -> Option<&Package> {
        let wanted = part.wheel(major)?;
        let folder = part.wheel_folder(major)?;
        let others = (11..=13).filter(|other| part.wheel_folder(*other).as_ref() == Some(&folder));
        others
            .filter_map(|other| part.wheel(other))
            .filter(|name| *name != wanted)
            .find_map(|name| self.package(&name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(installer: Installer, change: impl FnOnce(&mut crate::search::PythonEnv)) -> String {
        let mut machine = Machine::default();
        machine.use_python(installer);
        change(machine.python.as_mut().unwrap());
        Install::new(&machine).remove("old").add("new==1.*").fix().unwrap().to_string()
    }

    #[test]
    fn the_command_is_that_of_the_environments_installer() {
        assert_eq!(command(Installer::Pip, |_| ()), "pip uninstall -y old && pip install 'new==1.*'");
        assert_eq!(
            command(Installer::Uv, |_| ()),
            "uv pip uninstall --python /env/bin/python old && uv pip install --python /env/bin/python 'new==1.*'"
        );
        assert!(
            command(Installer::Pip, |python| python.active = false).starts_with("/env/bin/python -m pip ")
        );
    }

    #[test]
    fn a_python_that_the_system_manages_would_refuse_a_bare_pip() {
        let mut machine = Machine::default();
        machine.use_python(Installer::Pip);
        machine.python.as_mut().unwrap().kind = EnvKind::System;
        machine.python.as_mut().unwrap().externally_managed = true;
        let fix = |machine: &Machine| Install::new(machine).add("new").fix().unwrap().to_string();
        assert!(fix(&machine).contains("python3 -m venv"));
        machine.add_package("torch", "2.6.0");
        assert_eq!(fix(&machine), "/env/bin/python3 -m pip install --break-system-packages new");
    }

    #[test]
    fn a_local_build_is_restored_only_from_an_index_that_has_it() {
        let restore = |name, version| {
            let mut machine = Machine::default();
            let package = machine.add_package(name, version);
            Install::new(&machine).restore(&package).fix().unwrap()
        };
        assert!(restore("torch", "2.6.0+cu124").text().ends_with("/whl/cu124 torch==2.6.0+cu124"));
        assert!(!restore("torch", "2.6.0a0+git1234").is_command());
    }

    #[test]
    fn conda_is_called_by_the_name_that_it_has_here() {
        let mut machine = Machine::default();
        machine.use_python(Installer::Conda);
        machine.python.as_mut().unwrap().active = false;
        machine.system.conda_program = Some("micromamba".into());
        let fix = Install::new(&machine).add_from_conda("cuda-version=12.4").fix().unwrap();
        assert_eq!(fix.text(), "micromamba install -y -p /env -c conda-forge cuda-version=12.4");
    }

    #[test]
    fn a_wheel_is_held_to_the_release_or_to_the_soname() {
        let machine = Machine::default();
        let wheel = |part, major, soname| {
            let install = Install::new(&machine).add_wheel(part, Release::new(major, 2), soname)?;
            Some(install.add[0].clone())
        };
        assert_eq!(wheel(Part::NVRTC, 13, None).unwrap(), "nvidia-cuda-nvrtc==13.2.*");
        assert_eq!(wheel(Part::named("cufft"), 13, None).unwrap(), "nvidia-cufft==12.*");
        assert_eq!(wheel(Part::CUDNN, 12, Some("libcudnn.so.8")).unwrap(), "nvidia-cudnn-cu12==8.*");
        assert_eq!(wheel(Part::NVCC, 12, None), None);
    }

    #[test]
    fn only_wheels_that_share_a_folder_are_in_the_way() {
        let mut machine = Machine::default();
        machine.add_package("nvidia-cudnn-cu13", "9.28");
        machine.add_package("nvidia-cublas", "13.4");
        assert_eq!(Install::new(&machine).make_room_for(12).remove, ["nvidia-cudnn-cu13"]);
        assert_eq!(Install::new(&machine).make_room_for(13).fix(), None);
    }
}
