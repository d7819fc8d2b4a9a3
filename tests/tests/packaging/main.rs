//! Each way in which a user can install the project, tried outside the checkout. A git URL gives the last commit.

use std::fs;
use std::path::Path;
use std::process::Command;

use streaming_tests::kafka::Topic;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// With a build folder of its own, since other features would have the tests' dependencies built again.
fn cargo(folder: &Path, words: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.args(words.split(' ')).current_dir(folder);
    cargo.env("CARGO_TARGET_DIR", root().join("target/packaging")).env("CARGO_INCREMENTAL", "0");
    cargo
}

fn run_in_new_crate(name: &str, source: &str, more: &str) {
    let (folder, topic) = (tempfile::tempdir().unwrap(), Topic::new(1));
    let manifest = format!(
        r#"package = {{ name = "{name}", edition = "2024" }}
        bin = [{{ name = "{name}", path = "main.rs" }}]
        profile.dev.debug = false
        dependencies.flow = {{ package = "streaming-core", {source} }}
        {more}"#
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("main.rs"), include_str!("newcomer.rs")).unwrap();
    fs::copy(root().join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    topic.write(0, ["short", "long enough"]);
    assert_eq!(output(cargo(folder.path(), "run --").args([&topic.brokers, &topic.name])), "long enough111\n");
}

#[test]
#[ignore = "needs Kafka"]
fn the_packages_run_the_main_job() {
    output(&mut cargo(root(), "package --allow-dirty --no-verify -p streaming-macros -p streaming-core"));
    let folder = tempfile::tempdir().unwrap();
    let [macros, core] = ["macros", "core"].map(|name| {
        let package = root().join(format!("target/packaging/package/streaming-{name}-{VERSION}.crate"));
        output(Command::new("tar").arg("xzf").arg(package).current_dir(&folder));
        let unpacked = folder.path().join(format!("streaming-{name}-{VERSION}"));
        assert!(["LICENSE-MIT", "LICENSE-APACHE"].iter().all(|file| unpacked.join(file).is_file()));
        unpacked
    });
    let patch = format!("patch.crates-io.streaming-macros.path = {macros:?}");
    run_in_new_crate("from-packages", &format!("path = {core:?}"), &patch);
}

#[test]
#[ignore = "needs Kafka"]
fn a_git_url_runs_the_main_job() {
    run_in_new_crate("from-git", &format!(r#"git = "file://{}""#, root().display()), "");
}

#[test]
#[ignore = "needs minutes to build"]
fn the_examples_install_from_a_git_url() {
    let (folder, url) = (tempfile::tempdir().unwrap(), format!("file://{}", root().display()));
    output(cargo(folder.path(), "install streaming-examples --bin main-job --debug --locked --root . --git").arg(url));
    fs::write(folder.path().join("lines"), "short\nlong enough\n").unwrap();
    let printed =
        output(Command::new(folder.path().join("bin/main-job")).args(["--input", "lines"]).current_dir(&folder));
    assert!(printed.ends_with("total: 2 records in, 1 kept\n"), "{printed}");
}

#[test]
#[ignore = "needs minutes to build"]
fn each_feature_builds_alone() {
    let metadata = output(&mut cargo(root(), "metadata --no-deps --format-version 1"));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let core = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "streaming-core");
    let features = core.unwrap()["features"].as_object().unwrap().keys().filter(|name| *name != "default");
    for feature in features.map(String::as_str).chain([""]) {
        let mut clippy = cargo(root(), "clippy -p streaming-core --no-default-features --features");
        output(clippy.args([feature, "--", "-D", "warnings"]));
    }
}

#[test]
fn without_features_nothing_needs_a_c_compiler() {
    let tree = output(&mut cargo(root(), "tree -p streaming-core --no-default-features -e normal,build --prefix none"));
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"rayon"));
    assert_eq!(crates.iter().find(|name| ["cc", "cmake"].contains(name) || name.ends_with("-sys")), None);
}
