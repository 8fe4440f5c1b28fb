//! The real binary against real clients, and against requests that no client would send.

mod bad_input;
mod command_line;
mod compaction;
mod crash;
mod damage;
mod fetch;
mod librdkafka;
mod model;
mod produce;
mod serve;
mod support;
mod topics;
