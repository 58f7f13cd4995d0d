extern crate std;

use self::std::boxed::Box;
use self::std::string::String;
use self::std::sync::atomic::{AtomicU32, Ordering};
use self::std::sync::{Arc, Mutex, OnceLock};
use self::std::vec::Vec;
use ::cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute, CUresult};
use ::cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError, LaunchConfig, result};

use super::LoadError;

/// Why a kernel was not launched, or a variable not copied.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchError {
    /// The code for this GPU does not have the kernel or the variable, as under `#if __CUDA_ARCH__`.
    Missing {
        /// The kernel's or the variable's name.
        name: &'static str,
        /// The targets that have the kernel.
        targets: Vec<&'static str>,
    },
    /// The block has more threads than the kernel can have.
    BlockTooLarge {
        /// The kernel's name.
        kernel: &'static str,
        /// The threads in the block.
        threads: u64,
        /// The most threads that the kernel can have.
        limit: u32,
        /// Whether the kernel's launch bounds set the limit, and not its registers or the GPU.
        is_launch_bound: bool,
    },
    /// The launch asks for more dynamic shared memory than the GPU has for this kernel.
    TooMuchSharedMemory {
        /// The kernel's name.
        kernel: &'static str,
        /// The bytes that were asked for.
        bytes: u32,
        /// The most bytes that the kernel can have.
        limit: u32,
    },
    /// The family has no kernel for these operations and types, on any GPU.
    NoMember {
        /// The family's name.
        family: &'static str,
        /// The operations, and then the names of the types.
        wanted: Vec<String>,
    },
    /// The kernel runs in clusters, and neither its source nor the launch gives their size.
    NeedsCluster {
        /// The kernel's name.
        kernel: &'static str,
    },
    /// The stream belongs to another context than the module.
    OtherContext,
    /// The driver refused.
    Driver(LoadError),
}

impl From<DriverError> for LaunchError {
    fn from(error: DriverError) -> Self {
        Self::Driver(error.into())
    }
}

impl From<LoadError> for LaunchError {
    fn from(error: LoadError) -> Self {
        Self::Driver(error)
    }
}

impl ::core::fmt::Display for LaunchError {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        match self {
            Self::Missing { name, targets } => {
                let others = if targets.is_empty() {
                    String::new()
                } else {
                    std::format!("; the code for {} has it", targets.join(", "))
                };
                ::core::write!(f, "the code for this GPU has no `{name}`{others}")
            }
            Self::BlockTooLarge { kernel, threads, limit, is_launch_bound } => {
                let cause =
                    if *is_launch_bound { "its launch bounds allow" } else { "this GPU allows it" };
                ::core::write!(
                    f,
                    "`{kernel}` cannot have {threads} threads in a block: {cause} {limit}"
                )
            }
            Self::TooMuchSharedMemory { kernel, bytes, limit } => {
                ::core::write!(
                    f,
                    "`{kernel}` cannot have {bytes} bytes of dynamic shared memory: this GPU allows it {limit}"
                )
            }
            Self::NoMember { family, wanted } => {
                ::core::write!(f, "the family `{family}` has no kernel for `{}`", wanted.join("`, `"))
            }
            Self::NeedsCluster { kernel } => {
                ::core::write!(f, "`{kernel}` runs in clusters: give their size with `Launch::cluster`")
            }
            Self::OtherContext => {
                f.write_str("the stream belongs to another context than the module")
            }
            Self::Driver(error) => ::core::fmt::Display::fmt(error, f),
        }
    }
}

impl ::core::fmt::Debug for LaunchError {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        ::core::fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for LaunchError {}

/// The address of one argument, for the driver to copy it from.
pub(super) fn of<T>(argument: &T) -> *mut c_void {
    ::core::ptr::from_ref(argument).cast_mut().cast()
}

/// Whether `A` and `B` are one type. Unlike `TypeId::of`, this takes types that are not known to be
/// `'static`, so that generic code needs no bound for it. It is a constant once optimised.
#[inline]
pub(super) fn is<A, B>() -> bool {
    type_id::<A>() == type_id::<B>()
}

#[allow(unsafe_code)]
#[inline]
fn type_id<T>() -> ::core::any::TypeId {
    trait Identified {
        fn id(&self) -> ::core::any::TypeId
        where
            Self: 'static;
    }

    impl<T> Identified for PhantomData<T> {
        fn id(&self) -> ::core::any::TypeId
        where
            Self: 'static,
        {
            ::core::any::TypeId::of::<T>()
        }
    }

    let marker: &dyn Identified = &PhantomData::<T>;
    // SAFETY: lifetimes are no part of an id, and no value of `T` exists that could outlive its own.
    unsafe { ::core::mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(marker) }.id()
}

#[cold]
pub(super) fn no_member(family: &'static str, operations: &[&str], types: &[&str]) -> LaunchError {
    let wanted = operations.iter().chain(types).map(|word| String::from(*word)).collect();
    LaunchError::NoMember { family, wanted }
}

/// A loaded module, and those of its kernels that have been looked up. Each module's `Kernels`
/// dereferences to one.
#[derive(Debug)]
pub struct Launcher {
    context: Arc<CudaContext>,
    module: Arc<CudaModule>,
    /// In the order of their names.
    kernels: &'static [Function],
    /// The indices of the kernels that synchronise their grid.
    cooperative: &'static [usize],
    found: Box<[OnceLock<Found>]>,
    /// Held while a kernel's limit of shared memory is raised, so that it never falls.
    raising: Mutex<()>,
}

#[derive(Debug)]
struct Found {
    function: CudaFunction,
    max_threads: u32,
    is_cooperative: bool,
    /// The dynamic shared memory that the driver lets the kernel have so far.
    max_shared_bytes: AtomicU32,
}

const MAX_DYNAMIC_SHARED: CUfunction_attribute =
    CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

#[allow(unsafe_code)]
impl Launcher {
    pub(super) fn new(
        context: &Arc<CudaContext>,
        module: Arc<CudaModule>,
        kernels: &'static [Function],
        cooperative: &'static [usize],
    ) -> Self {
        let found = kernels.iter().map(|_| OnceLock::new()).collect();
        Self { context: Arc::clone(context), module, kernels, cooperative, found, raising: Mutex::new(()) }
    }

    /// The context that has loaded the module.
    #[must_use]
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The loaded module.
    #[must_use]
    pub fn module(&self) -> &Arc<CudaModule> {
        &self.module
    }

    /// The function that launches of `kernel` use, for its attributes or for a graph.
    pub fn function(&self, kernel: Function) -> Result<&CudaFunction, LaunchError> {
        let Ok(place) = self.kernels.binary_search_by(|known| known.name.cmp(kernel.name)) else {
            return Err(LaunchError::Missing { name: kernel.name, targets: Vec::new() });
        };
        self.context.bind_to_thread()?;
        Ok(&self.find(place)?.function)
    }

    /// Looks up every kernel that this GPU's code has, so that no later launch waits for the driver
    /// to load one.
    pub fn load_all(&self) -> Result<(), LaunchError> {
        self.context.bind_to_thread()?;
        (0..self.kernels.len()).try_for_each(|place| match self.find(place) {
            Ok(_) | Err(LaunchError::Missing { .. }) => Ok(()),
            Err(error) => Err(error),
        })
    }

    /// # Safety
    ///
    /// `arguments` point to values of the types that the kernel at `place` takes, and the kernel
    /// stays within the memory that it is given.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        place: usize,
        stream: &CudaStream,
        launch: &Launch,
        arguments: &mut [*mut c_void],
    ) -> Result<(), LaunchError> {
        self.enter(stream)?;
        let found = self.find(place)?;
        let LaunchConfig { block_dim, shared_mem_bytes, .. } = launch.config;
        let threads =
            (u64::from(block_dim.0) * u64::from(block_dim.1)).saturating_mul(block_dim.2.into());
        if threads > found.max_threads.into() {
            let Function { name: kernel, targets, .. } = self.kernels[place];
            let limit = found.max_threads;
            let is_launch_bound =
                targets.iter().any(|it| it.launch_bounds.is_some_and(|it| it.max_threads == limit));
            return Err(LaunchError::BlockTooLarge { kernel, threads, limit, is_launch_bound });
        }
        if shared_mem_bytes > found.max_shared_bytes.load(Ordering::Acquire) {
            self.allow_shared_memory(self.kernels[place].name, found, shared_mem_bytes)?;
        }
        // SAFETY: the function and the stream are of the current context, and the caller answers for the rest.
        let mut submit = || unsafe { launch.submit(found, stream, arguments) };
        match submit() {
            Err(DriverError(CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE)) => {
                launch.allow_clusters(self.kernels[place].name, &found.function)?;
                Ok(submit()?)
            }
            result => Ok(result?),
        }
    }

    pub(super) fn constant<T>(&self, symbol: Symbol<T>, bools: &'static [Bools]) -> Constant<'_, T> {
        Constant { launcher: self, symbol, bools }
    }

    pub(super) fn variable<T>(&self, symbol: Symbol<T>, bools: &'static [Bools]) -> Variable<'_, T> {
        Variable(self.constant(symbol, bools))
    }

    #[inline]
    fn enter(&self, stream: &CudaStream) -> Result<(), LaunchError> {
        if stream.context().cu_ctx() != self.context.cu_ctx() {
            return Err(LaunchError::OtherContext);
        }
        Ok(stream.context().bind_to_thread()?)
    }

    #[inline]
    fn find(&self, place: usize) -> Result<&Found, LaunchError> {
        self.found[place].get().map_or_else(|| self.look_up(place), Ok)
    }

    #[cold]
    fn look_up(&self, place: usize) -> Result<&Found, LaunchError> {
        let Function { name, symbol, targets } = self.kernels[place];
        let function =
            self.module.load_function(symbol).map_err(|error| missing(error, name, targets))?;
        let max_threads = function.max_threads_per_block()?.unsigned_abs();
        let max_shared_bytes =
            AtomicU32::new(function.get_attribute(MAX_DYNAMIC_SHARED)?.unsigned_abs());
        let is_cooperative = self.cooperative.contains(&place);
        Ok(self.found[place].get_or_init(|| Found { function, max_threads, is_cooperative, max_shared_bytes }))
    }

    /// A kernel gets more than 48 KiB of shared memory only if it is opted in.
    #[cold]
    fn allow_shared_memory(
        &self,
        kernel: &'static str,
        found: &Found,
        bytes: u32,
    ) -> Result<(), LaunchError> {
        let per_block = self
            .context
            .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let limit = (per_block - found.function.shared_size_bytes()?).max(0);
        let Some(wanted) = ::core::convert::TryFrom::try_from(bytes).ok().filter(|bytes: &i32| *bytes <= limit) else {
            return Err(LaunchError::TooMuchSharedMemory {
                kernel,
                bytes,
                limit: limit.unsigned_abs(),
            });
        };
        let _turn = self.raising.lock();
        if bytes > found.max_shared_bytes.load(Ordering::Acquire) {
            found.function.set_attribute(MAX_DYNAMIC_SHARED, wanted)?;
            found.max_shared_bytes.store(bytes, Ordering::Release);
        }
        Ok(())
    }
}

fn missing(
    error: DriverError,
    name: &'static str,
    targets: &'static [super::Kernel],
) -> LaunchError {
    if error.0 == CUresult::CUDA_ERROR_NOT_FOUND {
        LaunchError::Missing { name, targets: targets.iter().map(|kernel| kernel.target).collect() }
    } else {
        error.into()
    }
}

/// `count` values that lie `stride` bytes apart. Each has the `inner` `bool`s, or with none is one.
#[derive(Debug)]
pub(super) struct Bools {
    pub(super) offset: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
    pub(super) inner: &'static [Bools],
}

/// Makes each of the `bools` of the value at `start` 0 or 1, whatever the device left there.
///
/// # Safety
///
/// Those bytes are initialised, and may be written.
#[allow(unsafe_code)]
unsafe fn normalise(start: *mut u8, bools: &[Bools]) {
    for run in bools {
        for index in 0..run.count {
            let value = start.wrapping_add(run.offset + index * run.stride);
            // SAFETY: the caller answers for these bytes.
            unsafe {
                match run.inner {
                    [] => value.write(u8::from(value.read() != 0)),
                    inner => normalise(value, inner),
                }
            }
        }
    }
}

/// A `const` variable of a loaded module. A copy is ordered on its stream, and waits until it is done.
#[derive(Debug)]
pub struct Constant<'a, T> {
    launcher: &'a Launcher,
    symbol: Symbol<T>,
    bools: &'static [Bools],
}

/// A `__device__` or `__constant__` variable of a loaded module. It can be read as a [`Constant`].
#[derive(Debug)]
pub struct Variable<'a, T>(Constant<'a, T>);

#[allow(unsafe_code)]
impl<T: Copy> Constant<'_, T> {
    /// The variable's address on the device.
    pub fn address(&self, stream: &Arc<CudaStream>) -> Result<*const T, LaunchError> {
        let Launcher { module, .. } = self.launcher;
        let name = self.symbol.name;
        self.launcher.enter(stream)?;
        let bytes = module.get_global(name, stream).map_err(|error| missing(error, name, &[]))?;
        // `from_module` may have been given another module, with a smaller variable of this name.
        if bytes.len() < Symbol::<T>::SIZE {
            return Err(LaunchError::Missing { name, targets: Vec::new() });
        }
        let (address, _) = bytes.device_ptr(stream);
        Ok(address as *const T)
    }

    /// The variable's value.
    pub fn read(&self, stream: &Arc<CudaStream>) -> Result<T, LaunchError> {
        // SAFETY: every type that kernels take is valid as zeros.
        let mut value = unsafe { ::core::mem::zeroed() };
        self.read_into(stream, &mut value).map(|()| value)
    }

    /// As [`read`](Self::read), for a value that is too large for the stack.
    pub fn read_into(&self, stream: &Arc<CudaStream>, value: &mut T) -> Result<(), LaunchError> {
        let address = self.address(stream)? as CUdeviceptr;
        let start = ::core::ptr::from_mut(value).cast::<u8>();
        // SAFETY: the build has checked the variable's size, and the copy ends before the borrow.
        let copied = unsafe {
            ::cudarc::driver::sys::cuMemcpyDtoHAsync_v2(start.cast(), address, Symbol::<T>::SIZE, stream.cu_stream())
        };
        let copied = copied.result().and_then(|()| stream.synchronize());
        // SAFETY: each `bool` holds its earlier value or the device's byte, even if the copy failed.
        unsafe { normalise(start, self.bools) };
        Ok(copied?)
    }
}

#[allow(unsafe_code)]
impl<T: Copy> Variable<'_, T> {
    /// Sets the variable.
    pub fn write(&self, stream: &Arc<CudaStream>, value: &T) -> Result<(), LaunchError> {
        let address = self.address(stream)? as CUdeviceptr;
        // SAFETY: the build has checked the variable's size, and the copy ends before the borrow.
        unsafe {
            result::memcpy_htod_async(address, ::core::slice::from_ref(value), stream.cu_stream())
        }?;
        Ok(stream.synchronize()?)
    }
}

impl<'a, T> ::core::ops::Deref for Variable<'a, T> {
    type Target = Constant<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
