//! Runs a GLSL kernel and a WGSL kernel through wgpu. The entry points, the workgroup sizes and the
//! bindings all come from the generated code.

use std::error::Error;

use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, ShaderSource};

use crate::kernels::vulkan::scale;
use crate::kernels::wgsl::square;
use crate::kernels::{BindingAccess, Function};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let gpu = pollster::block_on(Gpu::open())?;
    let numbers: Vec<u32> = (1..=1000).collect();
    let runs = [
        ("GLSL as SPIR-V", ShaderSource::SpirV(scale::SPIRV_WORDS.into()), scale::MAIN),
        ("WGSL as text", ShaderSource::Wgsl(square::WGSL_TEXT.into()), square::SQUARE),
        ("WGSL as SPIR-V", ShaderSource::SpirV(square::SPIRV_WORDS.into()), square::SQUARE),
    ];
    for (what, source, function) in runs {
        let results = gpu.run(source, function, &numbers)?;
        println!("{what}: {:?}…, sum {}", &results[..4], results.iter().sum::<u32>());
    }
    Ok(())
}

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    async fn open() -> Result<Self> {
        let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
        println!("on {}", adapter.get_info().name);
        let (device, queue) = adapter.request_device(&Default::default()).await?;
        Ok(Self { device, queue })
    }

    /// Runs a kernel that reads one buffer and writes another, with a thread for each number.
    fn run(
        &self,
        source: ShaderSource<'_>,
        function: Function,
        numbers: &[u32],
    ) -> Result<Vec<u32>> {
        let Self { device, queue } = self;
        let kernel = function.targets[0];
        let ([threads, ..], shader) =
            kernel.workgroup_size.zip(kernel.shader).ok_or("no compute shader")?;
        let module =
            device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(function.name),
            layout: None,
            module: &module,
            entry_point: Some(function.symbol),
            compilation_options: Default::default(),
            cache: None,
        });

        let buffer = |usage| {
            let contents = bytemuck::cast_slice(numbers);
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage,
            })
        };
        let input = buffer(BufferUsages::STORAGE);
        let output = buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let readable = buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let entries = shader.bindings.iter().map(|binding| {
            let buffer = if binding.access == BindingAccess::Read { &input } else { &output };
            wgpu::BindGroupEntry { binding: binding.binding, resource: buffer.as_entire_binding() }
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(u32::try_from(numbers.len())?.div_ceil(threads), 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&output, 0, &readable, 0, None);
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(bytemuck::cast_slice(&readable.get_mapped_range(..)?).to_vec())
    }
}
