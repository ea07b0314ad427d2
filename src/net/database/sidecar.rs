//! The `-wal`, `-shm` and `-journal` files beside a SQLite database that another user owns.
//!
//! SQLite creates them as the current user, even on a read-only connection, and the owner cannot write to the
//! database while one exists that it cannot write. A check before connecting would race with the owner's last
//! connection, which deletes them. So SQLite's `open` is replaced by one that creates such a file only if the owner
//! can write it from the moment that it has its name.

use libsqlite3_sys::sqlite3_vfs_find;
use std::{
    ffi::{CStr, OsStr, c_char, c_int},
    fs::{self, File, Metadata, Permissions},
    io, mem,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, PermissionsExt, fchown},
        },
    },
    path::Path,
    ptr,
    sync::Once,
};
use tempfile::TempPath;

const SUFFIXES: [&[u8]; 3] = [b"-wal", b"-shm", b"-journal"];
const GROUP_WRITE: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

type OpenFunction = unsafe extern "C" fn(*const c_char, c_int, c_int) -> c_int;

/// Applies to every SQLite connection of the process.
pub fn install_open_hook() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the default VFS is static, and SQLite casts the entry named `open` back to `OpenFunction`.
    INSTALLED.call_once(|| unsafe {
        let vfs = sqlite3_vfs_find(ptr::null());
        let set_system_call = (*vfs).xSetSystemCall.expect("the Unix VFS has this method");
        let hook = mem::transmute::<OpenFunction, unsafe extern "C" fn()>(open_file);
        assert_eq!(set_system_call(vfs, c"open".as_ptr(), Some(hook)), 0, "the Unix VFS calls `open`");
    });
}

/// The metadata of `database`, if another user owns it.
pub fn get_foreign_metadata(database: &Path) -> Option<Metadata> {
    // SAFETY: it takes no argument and cannot fail.
    fs::metadata(database).ok().filter(|metadata| metadata.uid() != unsafe { libc::geteuid() })
}

/// Creates a temporary file beside `database` that its owner can write, or fails.
pub fn create_shared_file(database: &Path, metadata: &Metadata) -> io::Result<TempPath> {
    let directory = Path::new(".").join(database.with_file_name(""));
    let file = tempfile::Builder::new().prefix(".rowhook-").tempfile_in(&directory)?;
    // SQLite resets an empty file to the mode of the database, so no other mode can grant access.
    let mode = metadata.mode() & 0o777;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    if fchown(&file, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        // In a sticky directory the owner could not delete the file.
        let is_sticky = fs::metadata(&directory)?.mode() & libc::S_ISVTX != 0;
        if is_sticky || mode & GROUP_WRITE == 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if mode & OTHERS_WRITE == 0 {
            grant_access(file.as_file(), metadata)?;
        }
    }
    // Closing it later would release this process's POSIX locks on the file.
    Ok(file.into_temp_path())
}

/// Gives the owner and the group of the database their access through an ACL, as the owner may be in neither that
/// group nor the group of `file`.
fn grant_access(file: &File, database: &Metadata) -> io::Result<()> {
    // The format of Linux's posix_acl_xattr.h: a version, and entries of a tag, permissions and an id.
    const VERSION: u32 = 2;
    let (group, others) = (database.mode() >> 3 & 0o7, database.mode() & 0o7);
    let entries = [
        (0x01, 0o6, 0),                // ACL_USER_OBJ
        (0x02, 0o6, database.uid()),   // ACL_USER
        (0x04, others, 0),             // ACL_GROUP_OBJ
        (0x08, group, database.gid()), // ACL_GROUP
        (0x10, group, 0),              // ACL_MASK
        (0x20, others, 0),             // ACL_OTHER
    ];
    let mut acl = VERSION.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        acl.extend([(tag | permissions << 16).to_le_bytes(), id.to_le_bytes()].as_flattened());
    }
    // SAFETY: the name ends in NUL, and the value has the given length.
    let result = unsafe {
        libc::fsetxattr(file.as_raw_fd(), c"system.posix_acl_access".as_ptr(), acl.as_ptr().cast(), acl.len(), 0)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

unsafe extern "C" fn open_file(path: *const c_char, mut flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a string that ends in NUL.
    let name = unsafe { CStr::from_ptr(path) }.to_bytes();
    if flags & libc::O_CREAT != 0
        && let Some(database) = SUFFIXES.iter().find_map(|suffix| name.strip_suffix(*suffix))
        && let [sidecar, database] = [name, database].map(|path| Path::new(OsStr::from_bytes(path)))
        && let Some(metadata) = get_foreign_metadata(database)
    {
        flags &= !(libc::O_CREAT | libc::O_EXCL);
        // After a failure the file is either missing, which `open` reports, or another process has just created it.
        if !sidecar.exists()
            && let Ok(file) = create_shared_file(database, &metadata)
        {
            let _ = file.persist_noclobber(sidecar);
        }
    }
    // SAFETY: `path` is as SQLite passed it.
    unsafe { libc::open(path, flags, mode) }
}
