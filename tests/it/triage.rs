//! `explain`, `inspect` and `diff`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::doctor::report;
use crate::support::fetched::{self, BOTH, NEW, OLD};
use crate::support::{Sandbox, column, fixture, repository};

#[test]
fn a_log_is_held_against_the_machine_and_not_blamed_on_another() {
    let log = "nvJitLinkError: ERROR_PTX_COMPILE (4)\nptxas application ptx input, line 9; fatal   : Unsupported .version 9.5; current version is '8.8'\n";
    let sandbox = Sandbox::new();
    sandbox.write("log", log);
    sandbox.write("there.json", report(&sandbox, &format!("--env {:?}", fetched::mixed_numba())).to_string());
    let there = &sandbox.run("explain log --report there.json --format json").exits(1).json()["findings"][0];
    assert_eq!((&there["code"], &there["machine"]["bears_out"]), (&json!("nvjitlink-too-old"), &json!(true)));
    assert!(there["fix"][0].as_str().unwrap().ends_with("pip uninstall -y nvidia-nvvm"));

    // The same code alone ties no log to a machine's files.
    let other = b"ImportError: libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1";
    sandbox.feed("explain --report there.json", other).exits(1).says("no nvJitLink older than 12.1");
    sandbox.feed("explain", b"cudaErrorInsufficientDriver").exits(1).says("no NVIDIA GPU and no driver");
    sandbox.feed("explain", b"No visible GPU devices").exits(1).says("no NVIDIA GPU and no driver");
    sandbox.feed("explain", b"cudaErrorStubLibrary").exits(1).says("cannot tell: it has no NVIDIA driver");

    let elsewhere = sandbox
        .run(&format!("explain log --env {:?}", fetched::clean_numba()))
        .exits(1)
        .says("probably from elsewhere");
    assert!(!elsewhere.stdout.contains("site-packages"));
    assert_eq!(
        sandbox.feed("explain --format json", b"Segmentation fault\n").exits(0).json()["findings"],
        json!([])
    );
}

#[test]
fn each_sample_binary_has_its_targets_and_its_verdict() {
    let expected = std::fs::read_to_string(repository("tests/data/binaries/expected.tsv")).unwrap();
    for row in expected.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>()) {
        let ran = Sandbox::new().run(&format!(
            "inspect {:?} --assume-gpu 90 --assume-driver 13.0 --format json",
            repository(&format!("tests/data/binaries/{}", row[0]))
        ));
        let file = &ran.json()["files"][0];
        assert_eq!(
            [&file["cubins"], &file["ptx"]],
            [1, 2].map(|at| json!(row[at].split_whitespace().collect::<Vec<_>>())).each_ref()
        );
        let runs = if row[1].contains("sm_90") {
            "native"
        } else if row[1] == row[2] {
            "jit"
        } else {
            "no"
        };
        assert_eq!(
            (&file["verdicts"][0]["runs"], ran.code),
            (&json!(runs), i32::from(runs == "no")),
            "{}",
            row[0]
        );
        assert!(row[3] == "-" || (row[3] == "209") == (runs == "no"));
    }
}

#[test]
fn a_cubins_suffix_is_read_in_each_generation_of_the_format() {
    let sandbox = Sandbox::with(&[OLD, BOTH, NEW]);
    sandbox.write("k.ll", fixture("minimal"));
    for (release, arch) in [
        (OLD, "sm_35"),
        (BOTH, "sm_90a"),
        (BOTH, "sm_100"),
        (BOTH, "sm_100a"),
        (BOTH, "sm_100f"),
        (NEW, "sm_90"),
        (NEW, "sm_90a"),
        (NEW, "sm_121f"),
    ] {
        sandbox.run(&format!("compile k.ll --toolkit {release} --arch {arch} -o k.cubin")).exits(0);
        assert_eq!(
            sandbox.run("inspect k.cubin --format json").json()["files"][0]["cubins"],
            json!([arch]),
            "{release}"
        );
        let on_cuda_12 = format!(
            "inspect k.cubin --assume-gpu {} --assume-driver 12.9",
            arch.trim_end_matches(['a', 'f'])
        );
        // That driver has dropped Kepler.
        let is_refused = release == NEW || arch == "sm_35";
        assert!(
            arch == "sm_121f" || sandbox.run(&on_cuda_12).code == i32::from(is_refused),
            "{release} {arch}"
        );
    }
}

#[test]
fn each_fat_binary_is_judged_alone() {
    let sandbox = Sandbox::new();
    let binary = |name: &str| {
        sandbox.place(repository(&format!("tests/data/binaries/{name}")).as_ref(), &format!("package/{name}"))
    };
    fetched::succeed(std::process::Command::new("ar").arg("qS").args([
        sandbox.path("lib.a"),
        binary("sass80.o"),
        binary("sass75-sass90.so"),
    ]));
    sandbox
        .run("inspect lib.a --assume-gpu 90")
        .exits(0)
        .says("1 of 2 fat binaries have no code for this GPU")
        .says("-gencode arch=compute_90,code=sm_90");
    sandbox
        .run(&format!("inspect {:?} --assume-gpu 90 --assume-driver 12.4", binary("sass80-ptx80.so")))
        .exits(1)
        .says("PTX 9.0 is too new")
        .says("with CUDA 11.8 to 12.9");
    sandbox.run("inspect package --arch 90").exits(2).says("--assume-gpu");
    sandbox
        .run(&format!("inspect {:?} --assume-gpu 90 --assume-driver 12.4", binary("sass75-sass90.so")))
        .exits(1)
        .says("built with CUDA 13");
    let two_gpus = sandbox.run("inspect package/sass75-sass90.so --assume-gpu 75,90 --assume-driver 11.4");
    assert_eq!(two_gpus.says("older than the sm_90 GPU").stdout.matches("upgrade to a driver").count(), 1);
    sandbox.write("package/notes.txt", "hello");
    assert_eq!(column(&sandbox.run("inspect package --format json").json()["files"], "path").len(), 3);
    sandbox.run("inspect package/notes.txt").exits(0).says("no GPU code");
    sandbox.write("cut.so", &std::fs::read(binary("sass80.so")).unwrap()[..9000]);
    sandbox.run("inspect cut.so").exits(2).says("cut short");
}

fn sample_binary() -> impl Strategy<Value = Vec<u8>> {
    let names = ["sass100f-ptx120.so", "sass75-ptx75.fatbin", "sass80.o", "sass90a.cubin"];
    prop::sample::select(
        names.map(|name| std::fs::read(repository(&format!("tests/data/binaries/{name}"))).unwrap()).to_vec(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_binary_that_is_cut_short_is_an_error(bytes in sample_binary(), at: prop::sample::Index) {
        let length = 4 + at.index(bytes.len() - 4);
        prop_assert!(ctkscope::unstable::inspect_bytes(&bytes[..length]).is_err(), "cut to {length} of {}", bytes.len());
    }

    #[test]
    fn a_damaged_binary_never_panics_or_grows(mut bytes in sample_binary(), damage in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>(), any::<u8>()), 1..40)) {
        for (at, in_header, byte) in damage {
            let at = at.index(if in_header { 128 } else { bytes.len() });
            bytes[at] = byte;
        }
        prop_assert!(ctkscope::unstable::inspect_bytes(&bytes).unwrap_or(0) <= bytes.len() / 64);
    }
}

#[test]
fn diff_finds_the_odd_machine_and_ignores_noise() {
    let mut sandbox = Sandbox::new();
    let named = |sandbox: &Sandbox, host: &str| {
        let mut report = report(sandbox, "");
        report["host"] = json!(host);
        report.to_string()
    };
    // Each run has other UUIDs.
    let good = ["n1", "n2", "n3"].map(|host| named(sandbox.add_gpus(2), host));
    let odd = named(sandbox.set("CUDA_VISIBLE_DEVICES", "").set("CUDA_MODULE_LOADING", "LAZY"), "n4");
    for (host, text) in [
        ("n1", good[0].clone()),
        ("n2", format!("a warning\n{}", good[1])),
        ("n3", good[2].clone()),
        ("n4", odd.clone()),
        ("n5", "slurmstepd: error: execve(): ctkscope: No such file".into()),
    ] {
        sandbox.write(format!("r/{host}.json"), text);
    }
    sandbox.run("diff r/n1.json r/n3.json").exits(0).says("no difference");
    let stream = format!(
        "srun: job 7 queued and waiting for resources\nWarning: Permanently added 'n1' to the list\nn1: {}\r\n{}\nn3: {}\nn4: {odd}\npdsh@login: n4: ssh exited with exit code 1\nn5: ctkscope: not found\n",
        good[0], good[1], good[2]
    );
    for diff in [sandbox.run("diff r --format json"), sandbox.feed("diff - --format json", stream.as_bytes())]
        .map(|ran| ran.exits(1).json())
    {
        assert_eq!(column(&diff["groups"], "hosts"), [r#"["n1","n2","n3"]"#, r#"["n4"]"#]);
        assert_eq!(
            column(&diff["differences"], "what"),
            ["cuInit", "variable CUDA_VISIBLE_DEVICES", "findings", "variable CUDA_MODULE_LOADING"]
        );
        assert_eq!(column(&diff["failed"], "host"), ["n5"]);
    }
    let garbled = format!("{}{}\n{}\n", &good[0][..100], good[1], &good[0][100..]);
    sandbox.feed("diff -", garbled.as_bytes()).exits(2).says("-K0 -o 'r/%N.json'");
    sandbox.write("cut.json", &good[0][..100]);
    sandbox.run("diff r/n1.json cut.json").exits(2).says("truncated");
}
