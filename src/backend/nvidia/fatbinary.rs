//! Packs cubins with NVIDIA's `fatbinary`.

use crate::base::error::Result;
use crate::base::target::Sm;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Invocation, Session};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For the driver to load.
    Image,
    /// For a host object that nvlink will read.
    Relocatable,
    /// For the object that registers a device link's result.
    DeviceLink,
}

pub fn pack(
    session: &Session,
    toolkit: &Toolkit,
    cubins: &[(Sm, &[u8])],
    purpose: Purpose,
) -> Result<Vec<u8>> {
    const OUTPUT: &str = "packed.fatbin";
    let directory = session.scratch.directory("fatbinary")?;
    let mut invocation = Invocation::new("fatbinary", &toolkit.tool("fatbinary")?)
        .args(["-64", "--create", OUTPUT])
        .args(match purpose {
            Purpose::Image => &[][..],
            Purpose::Relocatable => &["--cmdline=--compile-only", "--device-c", "--compress=false"],
            Purpose::DeviceLink => &["--cmdline=--compile-only", "-link"],
        });
    for (sm, cubin) in cubins {
        let name = sm.to_string();
        directory.write(&name, cubin)?;
        invocation = invocation.args([format!(
            "--image3=kind=elf,sm={},file={name}",
            &name["sm_".len()..]
        )]);
    }
    let invocation = invocation
        .within(directory.path())
        .about(crate::base::error::list(cubins.iter().map(|(sm, _)| sm)));
    let finished = session.run(&invocation)?;
    let is_whole = |packed: &Vec<u8>| {
        crate::format::fatbin::read(packed).is_ok_and(|modules| modules.len() == 1)
    };
    match directory
        .read(OUTPUT)
        .filter(|packed| finished.status.success() && is_whole(packed))
    {
        Some(packed) => Ok(packed),
        None => finished
            .failure(&invocation, finished.text().lines())
            .fail(),
    }
}
