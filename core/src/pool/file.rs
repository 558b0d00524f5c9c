//! A pool's file: locked, read and replaced whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::backup;
use super::format::MAX_BYTES;
use crate::{Error, ErrorKind, Result, Timestamp};

#[derive(Clone)]
pub(super) struct PoolFile {
    /// Absolute, and not a link: renaming over a link would leave two files with the same IDs.
    path: PathBuf,
}

/// The right to change a pool's file.
pub(super) struct Lock<'a> {
    pool: &'a PoolFile,
    file: File,
}

impl PoolFile {
    /// Creates the folder, if need be.
    pub(super) fn at(path: &Path) -> Result<Self> {
        let path = resolve(path).map_err(|error| {
            let what = format!("can't use {} as a pool's file: {error}", path.display());
            match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => no_space(&what),
                _ => {
                    Error::config(format!("{what}. Set `path` to a file in a folder that can be written to."))
                }
            }
        })?;
        Ok(Self { path })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The file's bytes, if it exists. It is only ever replaced whole, so reading needs no lock.
    pub(super) fn read(&self) -> Result<Option<Vec<u8>>> {
        let read = |file: File| {
            if has_other_names(&file)? {
                return Err(io::Error::other(
                    "it has a second hard link, whose IDs would repeat. Remove one",
                ));
            }
            let mut bytes = Vec::new();
            file.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        };
        match File::open(&self.path).and_then(read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some).map_err(|error| self.failure("read", &error)),
        }
    }

    pub(super) fn lock(&self, deadline: Instant) -> Result<Lock<'_>> {
        let acquire = || {
            let file = File::options().create(true).truncate(false).write(true).open(self.beside("lock"))?;
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(Lock { pool: self, file }),
                    Err(TryLockError::Error(error)) => return Err(error),
                    Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                        return Err(io::Error::other("another process holds its lock, and may be frozen"));
                    }
                    Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(500)),
                }
            }
        };
        acquire().map_err(|error| self.failure("lock", &error))
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(".");
        name.push(suffix);
        name.into()
    }

    /// Makes a rename durable. Only Unix has a call for that.
    fn sync_folder(&self) -> io::Result<()> {
        match self.path.parent() {
            Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    }

    fn failure(&self, action: &str, error: &io::Error) -> Error {
        use io::ErrorKind::*;
        let what = format!("can't {action} the pool's file {}: {error}", self.path.display());
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => no_space(&what),
            PermissionDenied | ReadOnlyFilesystem | NotFound | NotADirectory | IsADirectory => Error::new(
                ErrorKind::RegistryUnavailable,
                format!("{what}. The pool must be able to write to the file's folder."),
            ),
            _ => Error::unavailable(format!("{what}.")),
        }
    }
}

impl Lock<'_> {
    /// Replaces the file. Once this returns, a power cut can't bring the old one back.
    pub(super) fn write(&self, bytes: &[u8]) -> Result<()> {
        let draft = self.pool.beside("draft");
        let replace = || {
            self.check_held()?;
            let mut file = create_afresh(&draft)?;
            // The mark belongs to the file and not to its name, so each new one needs it.
            backup::exclude(&file, &draft)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            self.check_held()?;
            fs::rename(&draft, &self.pool.path)?;
            self.pool.sync_folder()
        };
        replace().map_err(|error| {
            if self.check_held().is_ok() {
                let _ = fs::remove_file(&draft);
            }
            self.pool.failure("write", &error)
        })
    }

    /// Moves the file to a name that nothing else has, and gives that name.
    pub(super) fn set_aside(&self) -> Result<PathBuf> {
        let mut stamp = Timestamp::now().unix_ms();
        let aside = loop {
            match self.pool.beside(&format!("damaged-{stamp}")) {
                taken if taken.exists() => stamp += 1,
                free => break free,
            }
        };
        fs::rename(&self.pool.path, &aside).map_err(|error| self.pool.failure("set aside", &error))?;
        Ok(aside)
    }

    /// If the lock file was deleted, another process may hold a new one.
    fn check_held(&self) -> io::Result<()> {
        if is_named(&self.file, &self.pool.beside("lock"))? {
            Ok(())
        } else {
            Err(io::Error::other("its lock file was removed while in use"))
        }
    }
}

impl Drop for Lock<'_> {
    /// Closing is not enough once a forked child has inherited the descriptor.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn no_space(what: &str) -> Error {
    Error::unavailable(format!("{what}. Free some space there."))
}

/// Follows links, even to a file that is not there yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::other("it names no file"));
        };
        fs::create_dir_all(folder)?;
        let folder = folder.canonicalize()?;
        path = folder.join(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a plain file")),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// Never writes through whatever a crash, or anybody else, left under this name.
fn create_afresh(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::remove_file(path).and_then(|()| File::create_new(path))
        }
        file => file,
    }
}

#[cfg(unix)]
fn has_other_names(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 1)
}

#[cfg(not(unix))]
fn has_other_names(_: &File) -> io::Result<bool> {
    Ok(false)
}

#[cfg(unix)]
fn is_named(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let open = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|named| (named.dev(), named.ino()) == (open.dev(), open.ino())))
}

#[cfg(not(unix))]
fn is_named(_: &File, path: &Path) -> io::Result<bool> {
    path.try_exists()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_lock_whose_file_was_deleted_gives_no_right_to_write() {
        let folder = tempfile::tempdir().unwrap();
        let pool = PoolFile::at(&folder.path().join("ids")).unwrap();
        let first = pool.lock(Instant::now()).unwrap();
        fs::remove_file(pool.beside("lock")).unwrap();
        pool.lock(Instant::now()).unwrap().write(b"second").unwrap();
        assert!(first.write(b"first").unwrap_err().message().contains("lock file was removed"));
        assert_eq!(pool.read().unwrap().unwrap(), b"second");
    }
}
