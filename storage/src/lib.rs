//! Record batches, folios, segments and caches; and the log, which appends and reads through them.

pub mod backup;
pub mod batch;
mod cache;
mod cpu;
mod error;
pub mod folio;
mod log;
mod rope;
pub mod segment;
mod store;
pub mod table;

pub use cpu::Cpu;
pub use error::{Error, Result};
pub use log::{Append, Appended, Budget, Cursor, Filter, Found, Log, LogOptions, Pending, Source, TimeQuery};
pub use rope::Rope;
pub use store::{DiskCache, Store};
