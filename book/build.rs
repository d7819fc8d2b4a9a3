//! Finds the chapters, so that none can be left untested.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    let book = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![book.join("../README.md")];
    find_pages(&book.join("src"), &mut pages)?;
    let modules =
        pages.iter().enumerate().map(|(n, page)| format!("#[doc = include_str!({page:?})] mod page_{n} {{}}\n"));
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("chapters.rs"), modules.collect::<String>())
}

fn find_pages(folder: &Path, pages: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_pages(&path, pages)?;
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    Ok(())
}
