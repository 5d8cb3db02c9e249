//! A quick look for device code, which most links do not have. It reads only the index of an
//! archive, and the section names of an object.

use super::arguments::HostLine;
use super::inputs::Inputs;
use crate::exec::Files;
use crate::format::host;
use crate::format::nvcc::WRAPPER_PREFIX;
use object::read::archive::ArchiveFile;

#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub has_nvcc_code: bool,
    /// Objects of clang's offloading driver.
    pub has_offloading_code: bool,
    /// The linker will read files that we have not found.
    pub is_incomplete: bool,
}

impl Survey {
    pub fn new(line: &HostLine, files: &Files, with_objects: bool) -> Self {
        let inputs = Inputs::open(line, files, with_objects);
        let mut survey = Self {
            is_incomplete: inputs.is_incomplete,
            ..Self::default()
        };
        for bytes in inputs.unread() {
            match ArchiveFile::parse(bytes) {
                Ok(archive) => survey.add_archive(&archive, bytes),
                Err(_) => survey.add_object(bytes),
            }
        }
        survey
    }

    fn add_object(&mut self, bytes: &[u8]) {
        self.has_nvcc_code = self.has_nvcc_code || host::has_nvcc_code(bytes);
        self.has_offloading_code = self.has_offloading_code || host::has_offloading_code(bytes);
    }

    fn add_archive(&mut self, archive: &ArchiveFile, bytes: &[u8]) {
        if let Ok(Some(index)) = archive.symbols() {
            for symbol in index.map_while(Result::ok) {
                self.has_nvcc_code |= symbol.name().starts_with(WRAPPER_PREFIX.as_bytes());
                self.has_offloading_code |= host::is_offload_entry(symbol.name());
            }
        } else if archive.is_thin() {
            // Its members are elsewhere, and may hold anything.
            self.has_nvcc_code = true;
            self.has_offloading_code = true;
        } else {
            for member in archive.members().map_while(Result::ok) {
                self.add_object(member.data(bytes).unwrap_or_default());
            }
        }
    }
}
