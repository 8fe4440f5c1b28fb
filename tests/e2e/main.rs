//! The real binary against real clients, and against requests that no client would send.

mod backup;
mod bad_input;
mod cluster;
mod command_line;
mod compaction;
mod crash;
mod damage;
mod docs;
mod fetch;
mod groups;
mod key_compaction;
mod librdkafka;
mod model;
mod object_store;
mod produce;
mod repeats;
mod retention;
mod serve;
mod support;
mod topics;
mod transactions;
mod versions;
mod waiting;
