//! A command with all its descendants. Killing a compiler driver alone would leave its tools running.

#![expect(unsafe_code, reason = "the standard library has no job objects")]

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::{Child, Command};
use std::{io, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};

/// A job object whose processes are killed when this is dropped, or when our process dies.
pub(super) struct Tree(OwnedHandle);

impl Tree {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null, and the result is null or a handle that nobody else owns.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let tree = Self(job.try_into().map_err(|_| io::Error::last_os_error())?);
        tree.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        let child = command.spawn()?;
        // SAFETY: both handles are open. It fails only for a child that has ended already.
        unsafe { AssignProcessToJobObject(tree.0.as_raw_handle(), child.as_raw_handle()) };
        Ok((child, tree))
    }

    /// What a finished command leaves is a server that others share, as sccache's or MSVC's mspdbsrv.
    pub(super) fn end(self, was_stopped: bool) {
        if !was_stopped {
            self.limit(0);
        }
    }

    fn limit(&self, flags: JOB_OBJECT_LIMIT) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let address = (&raw const limits).cast();
        let size = u32::try_from(size_of_val(&limits)).unwrap_or_default();
        let job = self.0.as_raw_handle();
        let class = JobObjectExtendedLimitInformation;
        // SAFETY: the handle is open, and the address and size are those of the class's struct.
        unsafe { SetInformationJobObject(job, class, address, size) };
    }
}
