//! Moves files between local folders and a storage: with checksums, and by hard link where that is local too.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use weir_state::SavedTask;
use xxhash_rust::xxh3::Xxh3;

use crate::manifest::hex;
use crate::storage::TRANSFERS_AT_ONCE;
use crate::{Error, Result, Storage, StoredFile, StoredTask};

impl Storage {
    /// Puts each task's files in a folder of its own under `directory`, and checks them. Only a checkpoint that is
    /// resumed in its own storage may share its files.
    pub async fn fetch(&self, tasks: &[StoredTask], directory: &Path, may_share_files: bool) -> Result<Vec<SavedTask>> {
        let mut fetched = Vec::new();
        let mut files = Vec::new();
        for task in tasks {
            let directory = directory.join(task.saved.task.index.to_string());
            fs::create_dir_all(&directory).map_err(Error::at(&directory))?;
            for (file, object) in task.saved.files.iter().zip(&task.objects) {
                if Path::new(&file.name).file_name().is_none_or(|name| *name != *file.name) {
                    return Err(self.damaged(&object.path, "is listed under a name that no snapshot has"));
                }
                files.push(self.download(object, directory.join(&file.name)));
            }
            fetched.push(SavedTask { saved: task.saved.clone(), directory, may_share_files });
        }
        stream::iter(files).buffered(TRANSFERS_AT_ONCE).try_collect::<()>().await?;
        Ok(fetched)
    }

    /// Puts an attachment's files in `directory`, checks them, and opens them.
    pub async fn fetch_attachment(&self, objects: &[StoredFile], directory: &Path) -> Result<Vec<File>> {
        fs::create_dir_all(directory).map_err(Error::at(directory))?;
        let mut files = Vec::new();
        for (number, object) in objects.iter().enumerate() {
            let path = directory.join(number.to_string());
            self.download(object, path.clone()).await?;
            files.push(File::open(&path).map_err(Error::at(&path))?);
        }
        Ok(files)
    }

    /// Stores a local file durably.
    pub(crate) async fn upload(&self, file: PathBuf, path: String, written_by: u64) -> Result<StoredFile> {
        let target = self.local_folder().map(|folder| folder.join(&path));
        let source = file.clone();
        let (is_linked, (bytes, checksum)) = blocking(move || {
            let is_linked = target.is_some_and(|target| link_durably(&source, &target).is_ok());
            Ok((is_linked, measure(&source).map_err(Error::at(&source))?))
        })
        .await?;
        if !is_linked {
            self.retry(&path, || async {
                let mut object = BufWriter::with_capacity(Arc::clone(&self.store), path.as_str().into(), 8 << 20)
                    .with_max_concurrency(2);
                let mut source = tokio::io::BufReader::with_capacity(1 << 20, tokio::fs::File::open(&file).await?);
                if let Err(error) = tokio::io::copy_buf(&mut source, &mut object).await {
                    drop(object.abort().await);
                    return Err(error.into());
                }
                Ok(object.shutdown().await?)
            })
            .await?;
        }
        Ok(StoredFile { path, bytes, checksum, written_by })
    }

    async fn download(&self, object: &StoredFile, target: PathBuf) -> Result<()> {
        let path =
            object_store::path::Path::parse(&object.path).map_err(|_| self.damaged(&object.path, "is no path"))?;
        let is_linked =
            self.local_folder().is_some_and(|folder| fs::hard_link(folder.join(path.as_ref()), &target).is_ok());
        let copy = || async {
            let mut pieces = match self.store.get(&path).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(false),
                object => object?.into_stream(),
            };
            let mut file = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::create(&target).await?);
            while let Some(piece) = pieces.try_next().await? {
                file.write_all(&piece).await?;
            }
            Ok(file.flush().await.map(|()| true)?)
        };
        if !is_linked && !self.retry(&object.path, copy).await? {
            return Err(self.damaged(&object.path, "is missing"));
        }
        match blocking(move || measure(&target).map_err(Error::at(&target))).await? {
            (bytes, _) if bytes != object.bytes => Err(self.damaged(&object.path, "is not as long as it was written")),
            (_, checksum) if checksum != object.checksum => {
                Err(self.damaged(&object.path, "does not match its checksum"))
            }
            _ => Ok(()),
        }
    }
}

/// Runs blocking work off the tasks' threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn link_durably(source: &Path, target: &Path) -> io::Result<()> {
    let folder = target.parent().expect("a stored file is in a folder");
    File::open(source)?.sync_all()?;
    if fs::create_dir(folder).is_ok() {
        File::open(folder.join(".."))?.sync_all()?;
    }
    fs::hard_link(source, target)?;
    File::open(folder)?.sync_all()
}

/// A file's length and checksum.
fn measure(path: &Path) -> io::Result<(u64, String)> {
    let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
    let (mut bytes, mut checksum) = (0, Xxh3::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        checksum.update(piece);
        let length = piece.len();
        file.consume(length);
        bytes += length as u64;
    }
    Ok((bytes, hex(checksum.digest())))
}
