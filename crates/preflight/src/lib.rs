//! Only its build script matters. Cargo builds first what most crates wait for, so `formats` depends on this one.
