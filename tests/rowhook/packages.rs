//! The Debian package, installed into a throwaway root, and the files that are generated for it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::shop::Shop;
use crate::support::{Output, Process, Project, leave_out};

#[track_caller]
fn run(command: &mut Command) -> Output {
    Process::spawn(command).wait().success()
}

#[test]
fn every_command_has_a_man_page_and_completes_in_bash() {
    let project = Project::new("");
    project.ok(&["generate", "man", "man"]);
    project.write("completions", project.ok(&["generate", "completions", "bash"]).stdout);
    let complete = "source completions; COMP_WORDS=(rowhook ''); COMP_CWORD=1; _rowhook rowhook '' rowhook
                    printf '%s\n' \"${COMPREPLY[@]}\"";
    let words = run(Command::new("bash").args(["-c", complete]).current_dir(project.path(""))).stdout;
    let commands: Vec<_> = words.lines().filter(|word| !word.starts_with('-') && *word != "help").collect();
    assert!(commands.contains(&"try-again"), "{commands:?}");
    for command in commands {
        let page = fs::read_to_string(project.path(&format!("man/rowhook-{command}.1"))).unwrap();
        assert!(page.contains(".SH SYNOPSIS"), "{page}");
    }
}

#[test]
fn the_package_installs_and_an_upgrade_or_a_purge_keeps_the_store() {
    for program in ["dpkg-shlibdeps", "systemd-sysusers", "fakeroot"] {
        if Command::new(program).arg("--version").output().is_err() {
            return leave_out(program);
        }
    }
    let shop = Shop::new("");
    let root = shop.path("root");
    let build = |revision: &str| {
        let mut script = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/build-deb"));
        script.arg(env!("CARGO_BIN_EXE_rowhook")).arg(shop.path("deb"));
        run(script.env("DEB_REVISION", revision).env("DPKG_DEB_COMPRESSOR_TYPE", "none")).stdout.trim().to_owned()
    };
    let dpkg = |args: &[&str]| {
        let mut dpkg = Command::new("fakeroot");
        dpkg.arg("dpkg").arg("--root").arg(&root).arg("--log").arg(shop.path("dpkg.log"));
        // The root is empty, and a container's dpkg may be set to skip man pages.
        run(dpkg.args(["--force-script-chrootless,depends,bad-path,unsafe-io", "--path-include=*"]).args(args))
    };
    let installed = |command: &str| {
        run(Command::new(root.join("usr/bin/rowhook"))
            .arg("-c")
            .arg(root.join("etc/rowhook/rowhook.toml"))
            .arg(command))
    };
    let set_systemd_version = |version: u32| {
        let status = format!(
            "Package: systemd\nStatus: install ok installed\nArchitecture: all\nVersion: {version}\n\
             Provides: systemd-sysusers (= {version})\n"
        );
        shop.write("root/var/lib/dpkg/status", status);
    };

    // Ubuntu 22.04 has systemd 249, which cannot start the unit.
    let (package, unmet_dependency) = (build("1"), "rowhook depends on systemd");
    set_systemd_version(249);
    dpkg(&["--install", &package]).mentions(&[unmet_dependency]);
    set_systemd_version(251);
    assert!(!dpkg(&["--install", &package]).text().contains(unmet_dependency));
    for file in [
        "etc/rowhook/credentials",
        "usr/lib/systemd/system/rowhook.service",
        "usr/share/rowhook/rowhook.toml",
        "usr/share/man/man1/rowhook-doctor.1.gz",
        "usr/share/bash-completion/completions/rowhook",
        "usr/share/zsh/vendor-completions/_rowhook",
        "usr/share/fish/vendor_completions.d/rowhook.fish",
    ] {
        assert!(root.join(file).exists(), "{file}");
    }
    assert!(fs::read_to_string(root.join("etc/passwd")).unwrap().contains("rowhook:"));
    let config = fs::read_to_string(shop.path("rowhook.toml")).unwrap();
    shop.write("root/etc/rowhook/rowhook.toml", config + "[store]\nurl = 'sqlite:../../var/lib/rowhook/rowhook.db'");
    installed("poll");
    shop.insert(1..=1);
    installed("poll");

    let upgrade = build("2");
    dpkg(&["--install", &upgrade]).mentions(&["-2) over"]);
    dpkg(&["--purge", "rowhook"]).mentions(&["Kept the store"]);
    assert!(!root.join("usr/bin/rowhook").exists());
    dpkg(&["--install", &upgrade]);
    installed("send");
    assert_eq!(shop.received(), [1]);
}
