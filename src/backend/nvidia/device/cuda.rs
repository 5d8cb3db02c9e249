//! The few calls of the CUDA driver that we make.
//!
//! They are those of R525, the first driver for CUDA 12. A newer one is used only if it is there.

use super::library::DRIVER;
use crate::base::error::list;
use crate::base::target::Sm;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt;
use std::ptr::null_mut;

// From cuda.h.
const COMPUTE_MODE: i32 = 20;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;

type Handle = *mut c_void;

/// A result code other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure(i32);

type Result<T, E = Failure> = std::result::Result<T, E>;

macro_rules! cuda {
    ($name:literal $(, $argument:expr => $type:ty)*) => {{
        let library = DRIVER.as_ref().ok().map(|(library, _)| library);
        // SAFETY: the signature is that of cuda.h, and each pointer is to memory that lives through
        // the call.
        let status = library.and_then(|library| unsafe {
            let function = library.get::<unsafe extern "C" fn($($type),*) -> i32>($name).ok()?;
            Some(function($($argument),*))
        });
        status.map_or(Err(Failure::MISSING_FUNCTION), Failure::unless_success)
    }};
}

impl Failure {
    const MISSING_FUNCTION: Self = Self(-1);
    pub const NOT_FOUND: Self = Self(500);

    fn unless_success(code: i32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }

    /// An invalid image or a missing symbol, as opposed to the state of the GPU.
    pub fn is_about_image(self) -> bool {
        matches!(self.0, 200 | 209 | 218 | 300 | 302 | 500)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut name: *const c_char = std::ptr::null();
        match (
            *self,
            cuda!("cuGetErrorName", self.0 => i32, &mut name => *mut *const c_char),
        ) {
            (Self::MISSING_FUNCTION, _) => f.write_str("a function that this driver lacks"),
            // SAFETY: the driver returns a static C string.
            (_, Ok(())) if !name.is_null() => {
                f.write_str(&unsafe { CStr::from_ptr(name) }.to_string_lossy())
            }
            _ => write!(f, "CUDA error {}", self.0),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Driver {
    /// 130 is CUDA 13.0.
    pub version: u32,
}

#[derive(Clone)]
pub struct Gpu {
    pub ordinal: i32,
    /// Its place among the visible GPUs.
    pub position: usize,
    pub name: String,
    pub sm: Sm,
    pub memory: u64,
    pub is_exclusive: bool,
}

impl Driver {
    pub fn open() -> Result<Self, String> {
        let (_, status) = DRIVER.as_ref().map_err(String::clone)?;
        let mut version = 0;
        Failure::unless_success(*status)
            .and_then(|()| cuda!("cuDriverGetVersion", &mut version => *mut u32))
            .map_err(|failure| format!("the CUDA driver does not start: {failure}"))?;
        let (major, minor) = (version / 1000, version % 1000 / 10);
        Ok(Self {
            version: 10 * major + minor.min(9),
        })
    }

    /// The driver applies `CUDA_VISIBLE_DEVICES` itself.
    pub fn gpus(self) -> Result<Vec<Gpu>> {
        let mut count = 0;
        cuda!("cuDeviceGetCount", &mut count => *mut i32)?;
        (0..count).map(describe).collect()
    }

    /// Those that run code for `sm`, or the reason why there are none.
    pub fn gpus_for(self, sm: Sm) -> Result<Vec<Gpu>, String> {
        let gpus = self.gpus();
        let gpus = gpus.map_err(|failure| format!("cannot list the GPUs: {failure}"))?;
        let (able, others): (Vec<Gpu>, Vec<Gpu>) =
            gpus.into_iter().partition(|gpu| gpu.sm.runs(sm));
        if able.is_empty() {
            let others = list(
                others
                    .iter()
                    .map(|gpu| format!("{} is {}", gpu.name, gpu.sm)),
            );
            return Err(format!("no visible GPU runs {sm} code ({others})"));
        }
        Ok(able)
    }
}

fn describe(index: i32) -> Result<Gpu> {
    let (mut ordinal, mut name, mut memory) = (0, [0_u8; 256], 0);
    cuda!("cuDeviceGet", &mut ordinal => *mut i32, index => i32)?;
    cuda!("cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => i32, ordinal => i32)?;
    cuda!("cuDeviceTotalMem_v2", &mut memory => *mut usize, ordinal => i32)?;
    let attribute = |attribute| {
        let mut value = 0;
        cuda!("cuDeviceGetAttribute", &mut value => *mut i32, attribute => i32, ordinal => i32)
            .map(|()| value as u16)
    };
    let number = 10 * attribute(COMPUTE_CAPABILITY_MAJOR)? + attribute(COMPUTE_CAPABILITY_MINOR)?;
    Ok(Gpu {
        ordinal,
        position: index as usize,
        name: CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        sm: Sm::plain(number),
        memory: memory as u64,
        is_exclusive: attribute(COMPUTE_MODE)? != 0,
    })
}

pub struct Context {
    pub gpu: Gpu,
    handle: Handle,
}

// SAFETY: a context may be made current on any thread.
unsafe impl Send for Context {}

/// An address on the GPU.
pub type Address = u64;

impl Context {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let mut handle = null_mut();
        cuda!("cuDevicePrimaryCtxRetain", &mut handle => *mut Handle, gpu.ordinal => i32)?;
        Ok(Self { gpu, handle })
    }

    /// Must come before the calls below, on the thread that makes them.
    pub fn make_current(&self) -> Result<()> {
        cuda!("cuCtxSetCurrent", self.handle => Handle)
    }

    pub fn synchronise(&self) -> Result<()> {
        cuda!("cuCtxSynchronize")
    }

    pub fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        cuda!("cuMemGetInfo_v2", &mut free => *mut usize, &mut total => *mut usize)
            .map(|()| free as u64)
    }

    /// The driver is not told the size, so `image` must be a whole ELF file.
    pub fn load(&self, image: &[u8]) -> Result<Module<'_>> {
        let mut handle = null_mut();
        cuda!("cuModuleLoadData", &mut handle => *mut Handle, image.as_ptr() => *const u8)?;
        Ok(Module {
            handle,
            _context: self,
        })
    }

    /// Copies bytes into new memory, which lasts as long as the context.
    pub fn upload(&self, bytes: &[u8]) -> Result<Address> {
        let mut address = 0;
        cuda!("cuMemAlloc_v2", &mut address => *mut Address, bytes.len().max(1) => usize)?;
        self.write(address, bytes).map(|()| address)
    }

    pub fn write(&self, address: Address, bytes: &[u8]) -> Result<()> {
        cuda!("cuMemcpyHtoD_v2", address => Address, bytes.as_ptr() => *const u8, bytes.len() => usize)
    }

    pub fn read<const N: usize>(&self, address: Address) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        cuda!("cuMemcpyDtoH_v2", bytes.as_mut_ptr() => *mut u8, address => Address, N => usize)
            .map(|()| bytes)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = cuda!("cuDevicePrimaryCtxRelease_v2", self.gpu.ordinal => i32);
    }
}

pub struct Module<'a> {
    handle: Handle,
    _context: &'a Context,
}

#[derive(Clone, Copy)]
pub struct Kernel(Handle);

impl Module<'_> {
    /// Loads a kernel fully.
    pub fn kernel(&self, name: &[u8]) -> Result<Kernel> {
        let (mut handle, name) = (null_mut(), CString::new(name).unwrap_or_default());
        cuda!("cuModuleGetFunction", &mut handle => *mut Handle, self.handle => Handle,
            name.as_ptr() => *const c_char)?;
        // Before CUDA 12.4, looking a kernel up is what loads it.
        match cuda!("cuFuncLoad", handle => Handle) {
            Ok(()) | Err(Failure::MISSING_FUNCTION) => Ok(Kernel(handle)),
            Err(failure) => Err(failure),
        }
    }

    pub fn variable(&self, name: &[u8]) -> Result<Address> {
        let (mut address, name) = (0, CString::new(name).unwrap_or_default());
        cuda!("cuModuleGetGlobal_v2", &mut address => *mut Address, null_mut() => *mut usize,
            self.handle => Handle, name.as_ptr() => *const c_char)?;
        Ok(address)
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        let _ = cuda!("cuModuleUnload", self.handle => Handle);
    }
}

impl Kernel {
    /// There must be one argument for each parameter, and none may be larger than 8 bytes.
    pub fn launch(self, blocks: u32, threads: u32, arguments: &[u64]) -> Result<()> {
        let pointers: Vec<*const u64> = arguments.iter().map(std::ptr::from_ref).collect();
        cuda!("cuLaunchKernel", self.0 => Handle, blocks => u32, 1 => u32, 1 => u32, threads => u32, 1 => u32,
            1 => u32, 0 => u32,
            null_mut() => *mut c_void, pointers.as_ptr() => *const *const u64, null_mut() => *mut c_void)
    }
}
