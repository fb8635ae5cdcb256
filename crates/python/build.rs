//! On macOS, lets the module link without an interpreter.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
