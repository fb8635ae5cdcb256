//! The demo datasets, which a worker generates so that the page can open them as if they had been dropped.

use patchlens_demo::DEMOS;
use patchlens_protocol::{DemoFiles, DemoInfo};

use crate::failure::{Failure, Result};
use crate::response::{Buffer, WithBuffers};

pub(crate) fn list() -> Vec<DemoInfo> {
    DEMOS.iter().map(|demo| DemoInfo { name: demo.name.into(), description: demo.description.into() }).collect()
}

pub(crate) fn make(name: &str) -> Result<WithBuffers<DemoFiles>> {
    let Some(demo) = DEMOS.iter().find(|demo| demo.name == name) else {
        return Err(Failure::new(format!("there is no demo called {name}")));
    };
    let mut keys = Vec::new();
    let mut buffers = Vec::new();
    let mut add_file = |key: &str, bytes: Vec<u8>| {
        keys.push(key.into());
        buffers.push(Buffer::Bytes(bytes));
        Ok(())
    };
    demo.make(&mut add_file).map_err(|cause| Failure::new(cause.to_string()))?;
    Ok(WithBuffers { reply: DemoFiles { keys }, buffers })
}
