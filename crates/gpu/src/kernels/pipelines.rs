//! Compiling the kernels' WGSL into one compute pipeline for each entry point.

/// The kernels' WGSL files are compiled as one module, so each may use what any other declares.
const SOURCE: &str = concat!(
    include_str!("common.wgsl"),
    include_str!("map.wgsl"),
    include_str!("pair.wgsl"),
    include_str!("reduce.wgsl"),
    include_str!("gather.wgsl"),
    include_str!("arrange.wgsl"),
    include_str!("convert.wgsl"),
    include_str!("recolour.wgsl"),
    include_str!("window.wgsl")
);

/// The binding numbers in `common.wgsl`: those of the job, the input, the slots and the output.
const BINDINGS: [u32; 4] = [0, 1, 2, OUTPUT_BINDING];
/// The only binding that a shader may write.
const OUTPUT_BINDING: u32 = 3;

/// An entry point of the kernels' WGSL.
#[derive(Clone, Copy)]
pub(super) enum Shader {
    Map,
    /// A map with a second input.
    Pair,
    /// The first stage of a reduction.
    Measure,
    /// The later stages of a reduction.
    Merge,
    /// A gather that copies the nearest element.
    Nearest,
    /// A gather that interpolates.
    Linear,
    Take,
    Join,
    Convert,
    Recolour,
    /// The first stage of finding the mean grey.
    SumGreys,
    /// The later stages of finding the mean grey.
    MergeGreys,
    Window,
}

impl Shader {
    /// Every shader, in the order of the variants.
    const ALL: [Self; 13] = [
        Self::Map,
        Self::Pair,
        Self::Measure,
        Self::Merge,
        Self::Nearest,
        Self::Linear,
        Self::Take,
        Self::Join,
        Self::Convert,
        Self::Recolour,
        Self::SumGreys,
        Self::MergeGreys,
        Self::Window,
    ];

    /// The shader's name. Its function in WGSL is `run_` and this name.
    fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Pair => "pair",
            Self::Measure => "measure",
            Self::Merge => "merge",
            Self::Nearest => "nearest",
            Self::Linear => "linear",
            Self::Take => "take",
            Self::Join => "join",
            Self::Convert => "convert",
            Self::Recolour => "recolour",
            Self::SumGreys => "sum_greys",
            Self::MergeGreys => "merge_greys",
            Self::Window => "window",
        }
    }
}

/// The compiled shaders, and the layout of bindings that they all share.
pub(crate) struct Pipelines {
    pub(super) layout: wgpu::BindGroupLayout,
    by_shader: [wgpu::ComputePipeline; Shader::ALL.len()],
}

impl Pipelines {
    pub(crate) fn new(device: &wgpu::Device) -> Self {
        let layout = bind_group_layout(device);
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layout)],
            ..Default::default()
        });
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("kernels"),
            source: wgpu::ShaderSource::Wgsl(SOURCE.into()),
        });
        let by_shader = Shader::ALL.map(|shader| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(shader.name()),
                layout: Some(&pipeline_layout),
                module: &module,
                entry_point: Some(&format!("run_{}", shader.name())),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        Self { layout, by_shader }
    }

    pub(super) fn get(&self, shader: Shader) -> &wgpu::ComputePipeline {
        &self.by_shader[shader as usize]
    }
}

fn bind_group_layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let entries = BINDINGS.map(|binding| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: binding != OUTPUT_BINDING },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    });
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}
