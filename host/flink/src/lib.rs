//! The native half of weir's Apache Flink library: [`weir_job::cluster`], for the Java code in `java/`.
//!
//! `natives` has a function for each method of the Java class `Native`. Java knows objects only by their numbers in
//! `handles`, so no mistake of its own can reach freed memory.

mod arguments;
mod bundle;
mod handles;
mod java;
mod natives;
