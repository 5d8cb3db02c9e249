//! The few calls of OpenCL that we make, through the system's loader for its drivers.
//!
//! Nothing is released: each caller is a process that ends after one program.

use libloading::Library;
use std::ffi::{CString, c_char, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

const LIBRARY: &str = "libOpenCL.so.1";

// From cl.h.
const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const DEVICE_NAME: u32 = 0x102b;
const DEVICE_IL_VERSION: u32 = 0x105b;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;
const BLOCKING: u32 = 1;

type Handle = *mut c_void;
/// A callback, a list of events or the like that we never give.
type Unused = *const c_void;

// SAFETY: this loads the system's OpenCL.
static OPENCL: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY) }.ok());

/// A result code other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure(i32);

type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// No code of OpenCL's is positive.
    const MISSING_FUNCTION: Self = Self(1);

    fn unless_success(code: i32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }

    /// As opposed to the state of the device, or to what its driver lacks.
    pub fn is_about_image(self) -> bool {
        !matches!(self.0, -6..=1 | -59)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            1 => "a function that this OpenCL lacks",
            -2 => "CL_DEVICE_NOT_AVAILABLE",
            -3 => "CL_COMPILER_NOT_AVAILABLE",
            -4 => "CL_MEM_OBJECT_ALLOCATION_FAILURE",
            -5 => "CL_OUT_OF_RESOURCES",
            -6 => "CL_OUT_OF_HOST_MEMORY",
            -11 => "CL_BUILD_PROGRAM_FAILURE",
            -30 => "CL_INVALID_VALUE",
            -42 => "CL_INVALID_BINARY",
            -46 => "CL_INVALID_KERNEL_NAME",
            -54 => "CL_INVALID_WORK_GROUP_SIZE",
            -59 => "CL_INVALID_OPERATION",
            code => return write!(f, "OpenCL error {code}"),
        })
    }
}

macro_rules! call {
    ($name:literal -> $result:ty $(, $argument:expr => $type:ty)*) => {{
        let library = OPENCL.as_ref().ok_or(Failure::MISSING_FUNCTION)?;
        // SAFETY: the signature is that of cl.h, and each pointer is to memory that lives through
        // the call.
        unsafe {
            let function = library.get::<unsafe extern "C" fn($($type),*) -> $result>($name);
            function.map_err(|_| Failure::MISSING_FUNCTION)?($($argument),*)
        }
    }};
}

/// Calls a function that returns its status.
macro_rules! opencl {
    ($name:literal $(, $argument:expr => $type:ty)*) => {
        Failure::unless_success(call!($name -> i32 $(, $argument => $type)*))
    };
}

/// Calls a function that returns an object, and its status through one more parameter.
macro_rules! create {
    ($name:literal $(, $argument:expr => $type:ty)*) => {{
        let mut status = 0;
        let handle = call!($name -> Handle $(, $argument => $type)*, &mut status => *mut i32);
        Failure::unless_success(status).map(|()| handle)
    }};
}

/// `query` takes room, a place for that many items, and a place for how many there are.
fn handles(query: impl Fn(u32, *mut Handle, *mut u32) -> Result<()>) -> Result<Vec<Handle>> {
    let mut count = 0;
    query(0, null_mut(), &mut count)?;
    let mut handles = vec![null_mut(); count as usize];
    query(count, handles.as_mut_ptr(), null_mut())?;
    Ok(handles)
}

/// As [`handles`], for a string.
fn text(query: impl Fn(usize, *mut u8, *mut usize) -> Result<()>) -> Result<String> {
    let mut size = 0;
    query(0, null_mut(), &mut size)?;
    let mut bytes = vec![0; size];
    query(size, bytes.as_mut_ptr(), null_mut())?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_end_matches('\0').to_owned())
}

pub struct Device {
    handle: Handle,
    pub name: String,
    /// Such as `SPIR-V_1.0 SPIR-V_1.1`; empty if it takes none.
    languages: String,
}

impl Device {
    fn describe(handle: Handle) -> Self {
        let property = |name| {
            let found = text(|room, bytes, size| {
                opencl!("clGetDeviceInfo", handle => Handle, name => u32, room => usize,
                    bytes => *mut u8, size => *mut usize)
            });
            found.unwrap_or_default()
        };
        Self {
            handle,
            name: property(DEVICE_NAME),
            languages: property(DEVICE_IL_VERSION),
        }
    }

    /// A platform without devices, and a loader without platforms, answer with an error.
    fn all() -> Vec<Self> {
        let platforms = handles(
            |room, list, count| opencl!("clGetPlatformIDs", room => u32, list => *mut Handle, count => *mut u32),
        );
        let devices = platforms.into_iter().flatten().flat_map(|platform| {
            handles(|room, list, count| {
                opencl!("clGetDeviceIDs", platform => Handle, DEVICE_TYPE_ALL => u64, room => u32,
                    list => *mut Handle, count => *mut u32)
            })
        });
        devices.flatten().map(Self::describe).collect()
    }

    /// Those that take this version of SPIR-V, or the reason why there are none.
    pub fn taking((major, minor): (u8, u8)) -> Result<Vec<Self>, String> {
        if OPENCL.is_none() {
            return Err(format!("OpenCL ({LIBRARY}) is not installed"));
        }
        let wanted = format!("SPIR-V_{major}.{minor}");
        let takes_it = |device: &Self| device.languages.split(' ').any(|name| name == wanted);
        let (able, others): (Vec<Self>, Vec<Self>) = Self::all().into_iter().partition(takes_it);
        if !able.is_empty() {
            return Ok(able);
        }
        let mut reason = format!("no OpenCL device takes SPIR-V {major}.{minor}");
        for device in others {
            let newest = device.languages.split_whitespace().max();
            reason += &format!("; {} takes {}", device.name, newest.unwrap_or("none"));
        }
        Err(reason)
    }
}

/// A context on one device.
pub struct Context<'a> {
    device: &'a Device,
    handle: Handle,
}

pub struct Program<'a> {
    device: &'a Device,
    handle: Handle,
}

#[derive(Clone, Copy)]
pub struct Buffer(Handle);

pub struct Kernel(Handle);

pub struct Queue(Handle);

impl<'a> Context<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        let handle = create!("clCreateContext", null() => Unused, 1 => u32,
            &device.handle => *const Handle, null() => Unused, null() => Unused)?;
        Ok(Self { device, handle })
    }

    pub fn program(&self, module: &[u8]) -> Result<Program<'a>> {
        let handle = create!("clCreateProgramWithIL", self.handle => Handle,
            module.as_ptr() => *const u8, module.len() => usize)?;
        let device = self.device;
        Ok(Program { device, handle })
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let handle = create!("clCreateBuffer", self.handle => Handle, MEM_COPY_HOST_PTR => u64,
            bytes.len() => usize, bytes.as_ptr() => *const u8)?;
        Ok(Buffer(handle))
    }

    pub fn queue(&self) -> Result<Queue> {
        let handle = create!("clCreateCommandQueueWithProperties", self.handle => Handle,
            self.device.handle => Handle, null() => Unused)?;
        Ok(Queue(handle))
    }
}

impl Program<'_> {
    pub fn build(&self) -> Result<()> {
        opencl!("clBuildProgram", self.handle => Handle, 1 => u32,
            &self.device.handle => *const Handle, c"".as_ptr() => *const c_char, null() => Unused,
            null() => Unused)
    }

    /// What the driver's compiler said.
    pub fn log(&self) -> String {
        let log = text(|room, bytes, size| {
            opencl!("clGetProgramBuildInfo", self.handle => Handle, self.device.handle => Handle,
                PROGRAM_BUILD_LOG => u32, room => usize, bytes => *mut u8, size => *mut usize)
        });
        log.unwrap_or_default()
    }

    pub fn kernel(&self, name: &[u8]) -> Result<Kernel> {
        let name = CString::new(name).unwrap_or_default();
        create!("clCreateKernel", self.handle => Handle, name.as_ptr() => *const c_char).map(Kernel)
    }
}

impl Kernel {
    /// The parameter must be no pointer.
    pub fn set_number(&self, index: usize, bytes: &[u8]) -> Result<()> {
        opencl!("clSetKernelArg", self.0 => Handle, index as u32 => u32, bytes.len() => usize,
            bytes.as_ptr() => *const u8)
    }

    pub fn set_buffer(&self, index: usize, buffer: Buffer) -> Result<()> {
        opencl!("clSetKernelArg", self.0 => Handle, index as u32 => u32,
            size_of::<Handle>() => usize, &buffer.0 => *const Handle)
    }
}

impl Queue {
    /// Waits for the kernel to end.
    pub fn run(&self, kernel: &Kernel, groups: u32, group_size: u32) -> Result<()> {
        let (all, each) = (groups as usize * group_size as usize, group_size as usize);
        opencl!("clEnqueueNDRangeKernel", self.0 => Handle, kernel.0 => Handle, 1 => u32,
            null() => Unused, &all => *const usize, &each => *const usize, 0 => u32,
            null() => Unused, null() => Unused)?;
        opencl!("clFinish", self.0 => Handle)
    }

    pub fn read<const N: usize>(&self, buffer: Buffer) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        opencl!("clEnqueueReadBuffer", self.0 => Handle, buffer.0 => Handle, BLOCKING => u32,
            0 => usize, N => usize, bytes.as_mut_ptr() => *mut u8, 0 => u32, null() => Unused,
            null() => Unused)?;
        Ok(bytes)
    }
}
