//! The fault run.
