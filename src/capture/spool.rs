//! Entries set aside in a temporary file, so that memory does not grow with the table.

use crate::model::chunk::{Entry, Packer, Unpacker};
use anyhow::{Context, Result};
use std::{
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
};
use tempfile::SpooledTempFile;

const BLOCK: usize = 16 * 1024;
const IN_MEMORY: usize = 512 * 1024;

/// Blocks of packed entries, each after its length.
pub struct Spool {
    file: SpooledTempFile,
    length: u64,
    packer: Packer,
}

/// A cursor over a stretch of a spool.
pub struct Run {
    unread: Range<u64>,
    entries: Unpacker,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self { file: tempfile::spooled_tempfile_in(IN_MEMORY, folder), length: 0, packer: Packer::default() }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.packer.push(entry);
        if self.packer.size() >= BLOCK {
            self.mark()?;
        }
        Ok(())
    }

    /// A place where a run can start or end.
    pub fn mark(&mut self) -> Result<u64> {
        let (_, entries) = self.packer.take();
        if !entries.is_empty() {
            let block = [&(entries.len() as u64).to_le_bytes(), entries.as_slice()].concat();
            self.file
                .seek(SeekFrom::Start(self.length))
                .and_then(|_| self.file.write_all(&block))
                .context("cannot write a temporary file beside the store; check that its disk has room")?;
            self.length += block.len() as u64;
        }
        Ok(self.length)
    }

    pub fn run(&mut self, unread: Range<u64>) -> Result<Run> {
        let mut run = Run { unread, entries: Unpacker::new(Vec::new()) };
        run.advance(self)?;
        Ok(run)
    }

    pub fn all(&mut self) -> Result<Run> {
        let end = self.mark()?;
        self.run(0..end)
    }
}

impl Run {
    #[inline]
    pub fn current(&self) -> Option<Entry<'_>> {
        self.entries.current()
    }

    #[inline]
    pub fn advance(&mut self, spool: &mut Spool) -> Result<()> {
        if self.entries.advance() || self.unread.is_empty() {
            return Ok(());
        }
        let mut length = [0; 8];
        spool.file.seek(SeekFrom::Start(self.unread.start))?;
        spool.file.read_exact(&mut length)?;
        let mut block = vec![0; u64::from_le_bytes(length) as usize];
        spool.file.read_exact(&mut block)?;
        self.unread.start += (length.len() + block.len()) as u64;
        self.entries = Unpacker::new(block);
        Ok(())
    }
}
