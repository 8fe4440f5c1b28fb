//! Blocks of remote objects on a local disk. It is only a cache: when it fails, the store is read.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use snafu::ResultExt;
use wings_metadata::ObjectId;

use crate::Result;
use crate::cache::{Cache, Weigh};
use crate::error::FolderSnafu;

pub struct DiskCache {
    folder: PathBuf,
    blocks: Cache<(ObjectId, u64), Block>,
    files: AtomicU64,
    _lock: File,
}

/// A file that goes when the cache evicts it.
struct Block {
    path: PathBuf,
    len: usize,
    crc: u32,
}

impl Weigh for Block {
    fn weight(&self) -> usize {
        self.len.next_multiple_of(4096)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl DiskCache {
    /// Starts empty, in a folder of its own within `parent`.
    pub fn open(parent: &Path, bytes: usize) -> Result<Arc<Self>> {
        let folder = parent.join("wings-blocks");
        let prepare = || {
            std::fs::create_dir_all(&folder)?;
            let lock = File::create(parent.join("wings-blocks.lock"))?;
            lock.try_lock()
                .map_err(|_| std::io::Error::other("another Wings process has it as its cache"))?;
            std::fs::remove_dir_all(&folder)?;
            std::fs::create_dir(&folder).map(|()| lock)
        };
        let lock = prepare().context(FolderSnafu { path: parent })?;
        Ok(Arc::new(Self { folder, blocks: Cache::new(bytes), files: AtomicU64::new(0), _lock: lock }))
    }

    pub(super) async fn get<F>(&self, object: ObjectId, index: u64, load: impl Fn() -> F) -> Result<Bytes>
    where
        F: Future<Output = Result<Bytes>>,
    {
        let mut loaded = None;
        let fill = async {
            let bytes = loaded.insert(load().await?);
            let path = self.folder.join(self.files.fetch_add(1, Ordering::Relaxed).to_string());
            let block = Block { path, len: bytes.len(), crc: crc_fast::crc32_iscsi(bytes) };
            let _ = tokio::fs::write(&block.path, bytes).await;
            Ok(block)
        };
        let block = self.blocks.get_or_load((object, index), fill).await?;
        if let Some(bytes) = loaded {
            return Ok(bytes);
        }
        match tokio::fs::read(&block.path).await {
            Ok(bytes) if crc_fast::crc32_iscsi(&bytes) == block.crc => Ok(bytes.into()),
            _ => load().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_stays_within_its_size_and_never_returns_damaged_bytes() {
        let (parent, loads) = (tempfile::tempdir().unwrap(), AtomicU64::new(0));
        let cache = DiskCache::open(parent.path(), 10_000).unwrap();
        assert!(DiskCache::open(parent.path(), 10_000).is_err());
        let get = async |index: u64| {
            let load = || async {
                loads.fetch_add(1, Ordering::Relaxed);
                Ok(Bytes::from(vec![index as u8; 4000]))
            };
            assert_eq!(cache.get(ObjectId::default(), index, load).await.unwrap(), vec![index as u8; 4000]);
            loads.load(Ordering::Relaxed)
        };
        assert_eq!([get(0).await, get(0).await, get(1).await, get(2).await, get(1).await], [1, 1, 2, 3, 3]);
        let files: Vec<_> =
            std::fs::read_dir(&cache.folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 2);
        files.iter().for_each(|file| std::fs::write(file, [9; 4000]).unwrap());
        assert_eq!(get(2).await, 4);
    }
}
