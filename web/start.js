// wgpu cannot go on from a browser that throws where it should report an error. So a pipeline that throws becomes a
// stand-in that draws nothing, and the exception an error of the device, after which the page moves to WebGL2.
function reportThrownErrors(method, PassEncoder) {
  const standIns = new WeakSet();
  const create = GPUDevice.prototype[method];
  GPUDevice.prototype[method] = function (descriptor) {
    try {
      return create.call(this, descriptor);
    } catch (exception) {
      const error = new GPUValidationError(String(exception));
      queueMicrotask(() => this.dispatchEvent(new GPUUncapturedErrorEvent("uncapturederror", { error })));
      const standIn = { getBindGroupLayout: () => this.createBindGroupLayout({ entries: [] }) };
      standIns.add(standIn);
      return standIn;
    }
  };
  const { setPipeline } = PassEncoder.prototype;
  PassEncoder.prototype.setPipeline = function (pipeline) {
    if (!standIns.has(pipeline)) setPipeline.call(this, pipeline);
  };
}

if (navigator.gpu) {
  reportThrownErrors("createRenderPipeline", GPURenderPassEncoder);
  reportThrownErrors("createComputePipeline", GPUComputePassEncoder);
}

// The page's content security policy allows no script within the page itself.
const { js, wasm } = document.querySelector("script[data-wasm]").dataset;
const { default: start } = await import(js);
await start({ module_or_path: wasm });
