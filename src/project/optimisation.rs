//! The warning for a project whose manifest does not optimise the crate that holds kernelgate's loops.

/// What to tell the user. Cargo applies only the profiles of the user's own workspace, so a library cannot mend this.
pub const UNOPTIMISED: &str = "warning: kernelgate-core is built without optimisation, so large cases are many times slower\n\
    next: run `cargo kernelgate init` again, which updates the profile in Cargo.toml";

/// Prints the warning if it applies to this program.
pub(crate) fn warn_if_unoptimised() {
    if !kernelgate_core::IS_OPTIMISED {
        eprintln!("{UNOPTIMISED}");
    }
}
