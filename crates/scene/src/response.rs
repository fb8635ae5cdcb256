//! What goes back to the page for one request: the encoded reply, and the bulk buffers beside it.

use patchlens_compute::Tensor;
use patchlens_protocol::{Answer, Request};
use serde::Serialize;

/// The response to one request.
pub struct Response {
    /// An [`Answer`] with the request's type of reply, as postcard bytes.
    pub answer: Vec<u8>,
    pub buffers: Vec<Buffer>,
}

/// Bulk data. It stays in the form that it was made in, so that its only copy is the one that leaves the worker.
pub enum Buffer {
    Bytes(Vec<u8>),
    Tensor(Tensor),
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Tensor(tensor) => tensor.bytes(),
        }
    }
}

/// A reply with the buffers that go with it.
pub(crate) struct WithBuffers<Reply> {
    pub(crate) reply: Reply,
    pub(crate) buffers: Vec<Buffer>,
}

impl<Reply> WithBuffers<Reply> {
    pub(crate) fn none(reply: Reply) -> Self {
        Self { reply, buffers: Vec::new() }
    }

    pub(crate) fn one(reply: Reply, bytes: Vec<u8>) -> Self {
        Self { reply, buffers: vec![Buffer::Bytes(bytes)] }
    }
}

impl Response {
    /// The response that has only a reply. The request is passed only so that the compiler checks the reply's type.
    pub(crate) fn new<R: Request>(_request: &R, reply: R::Reply) -> Self {
        Self { answer: encode(&Ok(reply)), buffers: Vec::new() }
    }

    pub(crate) fn with_buffers<R: Request>(_request: &R, outcome: WithBuffers<R::Reply>) -> Self {
        Self { answer: encode(&Ok(outcome.reply)), buffers: outcome.buffers }
    }

    /// The response to any request that failed. An error is encoded alike whatever the type of the reply.
    pub(crate) fn error(message: String) -> Self {
        Self { answer: encode::<()>(&Err(message)), buffers: Vec::new() }
    }
}

fn encode<Reply: Serialize>(answer: &Answer<Reply>) -> Vec<u8> {
    postcard::to_allocvec(answer).expect("a reply is plain data")
}
