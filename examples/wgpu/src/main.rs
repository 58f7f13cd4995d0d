//! Two compute passes, from GLSL and from WGSL, and two draws that share a bind group. Every layout,
//! struct and workgroup size comes from the generated code.

mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use wgpu::{BufferUsages, VertexStepMode};

use crate::gpu::{Gpu, Result};
use crate::kernels::shader;
use crate::kernels::vulkan::scale;
use crate::kernels::wgsl::{plain, quad, square};

const COUNT: u32 = 1000;
/// Every device takes dynamic offsets that are multiples of this.
const LOOK_STRIDE: u32 = 256;

fn main() -> Result<()> {
    let gpu = Gpu::open(&wgpu::DeviceDescriptor::default())?;
    let results = compute(&gpu)?;
    println!(
        "computed {:?}…, sum {}",
        &results[..4],
        results.iter().map(|it| u64::from(*it)).sum::<u64>()
    );
    println!("drew {:?}", draw(&gpu)?);
    Ok(())
}

/// Triples the numbers from 1 to `COUNT`, and then squares them.
fn compute(gpu: &Gpu) -> Result<Vec<u32>> {
    let device = &gpu.device;
    let bytes = shader::to_bytes(&Vec::from_iter(1..=COUNT));
    let [a, b] = [(); 2].map(|()| gpu.buffer(BufferUsages::STORAGE, &bytes));
    let in_a = || a.as_entire_buffer_binding();
    let in_b = || b.as_entire_buffer_binding();

    let triple = scale::Shaders::with(device, scale::Overrides { factor: 3 }).main();
    let square = square::Shaders::new(device).square();
    let there = scale::Group0 { numbers: in_a(), results: in_b() }.bind(device);
    let back = square::Group0 { numbers: in_b(), results: in_a() }.bind(device);
    let results = gpu.compute(&a, |pass| {
        triple.dispatch(pass, &there, COUNT);
        square.dispatch(pass, &back, COUNT);
    })?;
    Ok(shader::from_bytes(&results))
}

/// Stretches a tinted picture of four texels over the target, and paints over its top left corner.
fn draw(gpu: &Gpu) -> Result<[[u8; 4]; 4]> {
    let device = &gpu.device;
    let quad_shaders = quad::Shaders::new(device);
    let plain_shaders = plain::Shaders::new(device);
    let targets = [Some(gpu::FORMAT.into())];
    let [textured, painted] =
        [quad_shaders.paint(&targets), plain_shaders.paint(&targets)].map(|fragment| {
            shader::render_pipeline(
                &quad_shaders.place(VertexStepMode::Vertex),
                Some(&fragment),
                |descriptor| {
                    descriptor.primitive.topology = wgpu::PrimitiveTopology::TriangleStrip;
                },
            )
        });

    let corner =
        |[u, v]: [f32; 2]| quad::Vertex { position: [2.0 * u - 1.0, 1.0 - 2.0 * v], uv: [u, v] };
    let corners = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]].map(corner);
    let vertices = gpu.buffer(BufferUsages::VERTEX, &shader::to_bytes(&corners));
    let warm = quad::Look { opacity: 0.8, tint: [1.0, 0.6, 0.2], ..Default::default() };
    let grey = plain::Look { opacity: 1.0, tint: [0.4; 3], ..Default::default() };
    let mut looks = warm.to_bytes().to_vec();
    looks.resize(LOOK_STRIDE as usize, 0);
    looks.extend(grey.to_bytes());
    let texels = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [255; 4]];
    let group = quad::Group0 {
        look: gpu.buffer(BufferUsages::UNIFORM, &looks).as_entire_buffer_binding(),
        picture: &gpu.texture(2, &texels),
        nearest: &device.create_sampler(&wgpu::SamplerDescriptor::default()),
    }
    .bind(device);

    gpu.draw(|pass| {
        pass.set_vertex_buffer(0, vertices.slice(..));
        pass.set_pipeline(&textured);
        group.set(pass);
        pass.draw(0..4, 0..1);

        pass.set_scissor_rect(0, 0, 8, 8);
        pass.set_pipeline(&painted);
        group.at(LOOK_STRIDE).set(pass);
        pass.draw(0..4, 0..1);
    })
}
