use ::core::ffi::c_void;
use ::core::marker::PhantomData;

pub use super::Function;

/// An argument's size in bytes and the address of its value, as `clSetKernelArg` takes them.
pub type Value = (usize, *const c_void);

/// The `N` arguments of one kernel. The addresses that the methods give point into `self`.
pub trait Arguments<const N: usize>: Copy {
    /// The kernel that takes these arguments.
    const KERNEL: Function;
    /// Each argument's offset and size in this struct. The driver's own block may differ from it,
    /// and between targets: see [`Kernel::parameters`](super::Kernel::parameters).
    const LAYOUT: [(usize, usize); N];

    /// The `kernelParams` of `cuLaunchKernel` and `hipModuleLaunchKernel`.
    fn pointers(&self) -> [*mut c_void; N] {
        values(self).map(|(_, address)| address.cast_mut())
    }

    /// What `clSetKernelArg` takes for each argument.
    fn values(&self) -> [Value; N] {
        values(self)
    }
}

pub(super) fn values<const N: usize, A: Arguments<N>>(arguments: &A) -> [Value; N] {
    let start = ::core::ptr::from_ref(arguments).cast::<c_void>();
    A::LAYOUT.map(|(offset, size)| (size, start.wrapping_byte_add(offset)))
}

/// The argument for one of OpenCL's `__local` pointers: how much memory it is to have.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Local<T>(usize, PhantomData<T>);

impl<T> Local<T> {
    /// Memory for `count` elements.
    #[must_use]
    pub const fn new(count: usize) -> Self {
        Self(count.saturating_mul(::core::mem::size_of::<T>()), PhantomData)
    }

    pub(super) const fn value(&self) -> Value {
        (self.0, ::core::ptr::null())
    }
}

/// A variable of type `T` in a module.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<T> {
    /// The name by which the driver looks the variable up.
    pub name: &'static str,
    holds: PhantomData<fn() -> T>,
}

impl<T> Symbol<T> {
    /// The variable's size in bytes.
    pub const SIZE: usize = ::core::mem::size_of::<T>();

    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, holds: PhantomData }
    }
}
