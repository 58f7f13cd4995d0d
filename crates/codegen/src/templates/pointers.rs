use ::cudarc::driver::sys::CUdeviceptr;
use ::cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
    UnifiedSlice, UnifiedView, UnifiedViewMut,
};

/// A device address, and what tells cudarc after the launch that the stream has used it.
pub type Address<'a> = (CUdeviceptr, Option<Guard<'a>>);

/// Tells cudarc, when it is dropped, that a stream has used a buffer.
#[derive(Debug)]
pub struct Guard<'a> {
    sync: SyncOnDrop<'a>,
    /// The host reads unified memory once its event has passed. cudarc's own guard records that
    /// event only in a context with several streams.
    may_be_unified: bool,
}

impl<'a> From<SyncOnDrop<'a>> for Guard<'a> {
    fn from(sync: SyncOnDrop<'a>) -> Self {
        Self { sync, may_be_unified: true }
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let target = match &mut self.sync {
            SyncOnDrop::Record(target) if self.may_be_unified => target.take(),
            _ => None,
        };
        if let Some((event, stream)) = target {
            stream.context().record_err(event.record(stream));
        }
    }
}

/// The null pointer, for any pointer argument.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// What a `const T*` takes: `&` or `&mut` of a buffer or a view of `T`, [`Null`], a raw pointer that
/// holds a device address, or an `Option` of any of those.
#[diagnostic::on_unimplemented(
    message = "the kernel reads `{T}` here, and `{Self}` is no buffer of that"
)]
pub trait Readable<T> {
    /// Makes `stream` wait for earlier writes to the memory.
    fn for_reading<'a>(&'a self, stream: &'a CudaStream) -> Address<'a>;
}

/// What a `T*` takes: as [`Readable`], but only `&mut` and `*mut`.
#[diagnostic::on_unimplemented(
    message = "the kernel writes `{T}` here, and `{Self}` is no `&mut` to a buffer of that"
)]
pub trait Writable<T> {
    /// Makes `stream` wait for earlier reads and writes of the memory.
    fn for_writing<'a>(&'a mut self, stream: &'a CudaStream) -> Address<'a>;
}

/// What a `const void*` takes: as [`Readable`], with any element.
#[diagnostic::on_unimplemented(message = "the kernel reads memory here, and `{Self}` is no buffer")]
pub trait ReadableAny {
    /// Makes `stream` wait for earlier writes to the memory.
    fn for_reading<'a>(&'a self, stream: &'a CudaStream) -> Address<'a>;
}

/// What a `void*` takes: as [`Writable`], with any element.
#[diagnostic::on_unimplemented(
    message = "the kernel writes memory here, and `{Self}` is no `&mut` to a buffer"
)]
pub trait WritableAny {
    /// Makes `stream` wait for earlier reads and writes of the memory.
    fn for_writing<'a>(&'a mut self, stream: &'a CudaStream) -> Address<'a>;
}

/// `B` is the buffer, and `T` its element. A generic function can tell types apart only by name.
fn guarded<T, B: ?Sized>((address, sync): (CUdeviceptr, SyncOnDrop<'_>)) -> Address<'_> {
    use ::core::any::type_name;
    let is_on_device = type_name::<B>() == type_name::<CudaSlice<T>>()
        || type_name::<B>() == type_name::<CudaView<'_, T>>()
        || type_name::<B>() == type_name::<CudaViewMut<'_, T>>();
    (address, Some(Guard { sync, may_be_unified: !is_on_device }))
}

/// Implements the trait for reading, `$read`, and that for writing, `$write`, for what has no buffer.
macro_rules! for_addresses {
    ($($element:ident)?; $read:path, $write:path) => {
        impl<$($element)?> $read for Null {
            fn for_reading<'a>(&'a self, _: &'a CudaStream) -> Address<'a> {
                (0, None)
            }
        }

        impl<$($element)?> $write for Null {
            fn for_writing<'a>(&'a mut self, _: &'a CudaStream) -> Address<'a> {
                (0, None)
            }
        }

        impl<T> $read for *const T {
            fn for_reading<'a>(&'a self, _: &'a CudaStream) -> Address<'a> {
                (*self as CUdeviceptr, None)
            }
        }

        impl<T> $read for *mut T {
            fn for_reading<'a>(&'a self, _: &'a CudaStream) -> Address<'a> {
                (*self as CUdeviceptr, None)
            }
        }

        impl<T> $write for *mut T {
            fn for_writing<'a>(&'a mut self, _: &'a CudaStream) -> Address<'a> {
                (*self as CUdeviceptr, None)
            }
        }

        impl<P: $read, $($element)?> $read for Option<P> {
            fn for_reading<'a>(&'a self, stream: &'a CudaStream) -> Address<'a> {
                self.as_ref().map_or((0, None), |pointer| pointer.for_reading(stream))
            }
        }

        impl<P: $write, $($element)?> $write for Option<P> {
            fn for_writing<'a>(&'a mut self, stream: &'a CudaStream) -> Address<'a> {
                self.as_mut().map_or((0, None), |pointer| pointer.for_writing(stream))
            }
        }
    };
}

for_addresses!(T; Readable<T>, Writable<T>);
for_addresses!(; ReadableAny, WritableAny);

/// Implements the trait for reading, or after `mut` that for writing, for references to `$buffer`.
macro_rules! for_buffer {
    ([$($generics:tt)*] $buffer:ty: $read:path) => {
        impl<$($generics)*> $read for &$buffer {
            fn for_reading<'a>(&'a self, stream: &'a CudaStream) -> Address<'a> {
                guarded::<T, $buffer>(self.device_ptr(stream))
            }
        }

        impl<$($generics)*> $read for &mut $buffer {
            fn for_reading<'a>(&'a self, stream: &'a CudaStream) -> Address<'a> {
                guarded::<T, $buffer>(self.device_ptr(stream))
            }
        }
    };
    (mut [$($generics:tt)*] $buffer:ty: $write:path) => {
        impl<$($generics)*> $write for &mut $buffer {
            fn for_writing<'a>(&'a mut self, stream: &'a CudaStream) -> Address<'a> {
                guarded::<T, $buffer>(self.device_ptr_mut(stream))
            }
        }
    };
}

for_buffer!([T, B: DevicePtr<T> + ?Sized] B: Readable<T>);
for_buffer!(mut [T, B: DevicePtrMut<T> + ?Sized] B: Writable<T>);
for_buffer!([T] CudaSlice<T>: ReadableAny);
for_buffer!([T] CudaView<'_, T>: ReadableAny);
for_buffer!([T] CudaViewMut<'_, T>: ReadableAny);
for_buffer!([T] UnifiedSlice<T>: ReadableAny);
for_buffer!([T] UnifiedView<'_, T>: ReadableAny);
for_buffer!([T] UnifiedViewMut<'_, T>: ReadableAny);
for_buffer!(mut [T] CudaSlice<T>: WritableAny);
for_buffer!(mut [T] CudaViewMut<'_, T>: WritableAny);
for_buffer!(mut [T] UnifiedSlice<T>: WritableAny);
for_buffer!(mut [T] UnifiedViewMut<'_, T>: WritableAny);
