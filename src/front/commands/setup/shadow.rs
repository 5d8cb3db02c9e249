//! A toolkit of links in which `nvlink` is ours. nvcc puts its own directory first in `PATH`, so
//! nothing less replaces its linker. clang and CMake get a usual layout out of it too, whether the
//! real one is the installer's, conda's or that of the wheels.

use super::Tree;
use crate::base::error::{IoContext, Result};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::newest_first;
use std::path::Path;

const ROOT: &str = "cuda";
const PROFILE: &str = "nvcc.profile";

pub fn write(tree: &Tree, toolkit: &Toolkit, ourselves: &Path) -> Result<()> {
    let (root, real) = (Path::new(ROOT), &toolkit.root);
    // It holds only links, which this does not follow.
    let _ = std::fs::remove_dir_all(tree.0.join(ROOT));
    let children = |directory: &Path| {
        newest_first(directory, "*")
            .into_iter()
            .filter_map(|path| Some((path.file_name()?.to_owned(), path)))
    };
    for (name, path) in children(&real.join("bin")).filter(|(name, _)| name != PROFILE) {
        tree.link(
            root.join("bin").join(&name),
            if name == "nvlink" { ourselves } else { &path },
        )?;
    }
    let profile = real.join("bin").join(PROFILE);
    if profile.exists() {
        // `+=` puts it in front.
        let text = [
            std::fs::read(&profile).cannot("read", &profile)?,
            b"\nPATH += $(_HERE_):\n".to_vec(),
        ]
        .concat();
        tree.write(&format!("{ROOT}/bin/{PROFILE}"), &text)?;
    }
    for name in ["targets", "nvvm", "extras", "version.json", "version.txt"]
        .into_iter()
        .filter(|name| real.join(name).exists())
    {
        tree.link(root.join(name), &real.join(name))?;
    }
    let Some(libraries) = toolkit
        .library("libcudadevrt.a")
        .and_then(|runtime| Some(runtime.parent()?.to_owned()))
    else {
        return Ok(());
    };
    tree.link(root.join("include"), &libraries.with_file_name("include"))?;
    tree.link(root.join("lib"), Path::new("lib64"))?;
    for (name, path) in children(&libraries) {
        tree.link(root.join("lib64").join(&name), &path)?;
        // The wheels have `libcudart.so.13`, but not the name that `-lcudart` looks for.
        if let Some((stem, _)) = name
            .to_str()
            .and_then(|name| name.split_once(".so."))
            .filter(|(stem, _)| !libraries.join(format!("{stem}.so")).exists())
        {
            tree.link(root.join("lib64").join(format!("{stem}.so")), &path)?;
        }
    }
    Ok(())
}
