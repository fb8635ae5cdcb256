//! Compiles only if nothing under `patchlens-compute` links `std`, which has a panic handler of its own.

#![no_std]

extern crate patchlens_compute;

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
