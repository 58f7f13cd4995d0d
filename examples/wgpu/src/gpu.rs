//! What any wgpu program needs: a device, and ways to get data to it and back.

use std::error::Error;

use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, TextureUsages};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub struct Gpu {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    pub fn open(descriptor: &wgpu::DeviceDescriptor<'_>) -> Result<Self> {
        let options = wgpu::RequestAdapterOptions::default();
        let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&options))?;
        println!("on {}", adapter.get_info().name);
        let (device, queue) = pollster::block_on(adapter.request_device(descriptor))?;
        Ok(Self { device, queue })
    }

    pub fn buffer(&self, usage: BufferUsages, contents: &[u8]) -> wgpu::Buffer {
        let usage = usage | BufferUsages::COPY_SRC;
        let descriptor = wgpu::util::BufferInitDescriptor { label: None, contents, usage };
        self.device.create_buffer_init(&descriptor)
    }

    /// A square picture.
    pub fn texture(&self, side: u32, texels: &[[u8; 4]]) -> wgpu::TextureView {
        self.texture_of(FORMAT, side, texels.as_flattened())
    }

    pub fn texture_of(
        &self,
        format: wgpu::TextureFormat,
        side: u32,
        bytes: &[u8],
    ) -> wgpu::TextureView {
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: TextureUsages::TEXTURE_BINDING
                | TextureUsages::RENDER_ATTACHMENT
                | TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        let order = wgpu::util::TextureDataOrder::default();
        let texture = self.device.create_texture_with_data(&self.queue, &descriptor, order, bytes);
        texture.create_view(&wgpu::TextureViewDescriptor::default())
    }

    /// Runs a compute pass, and returns what `output` then holds.
    pub fn compute(
        &self,
        output: &wgpu::Buffer,
        record: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Vec<u8>> {
        self.read(output.size(), |encoder, readable| {
            record(&mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default()));
            encoder.copy_buffer_to_buffer(output, 0, readable, 0, None);
        })
    }

    /// Runs a render pass, and returns the pixels in the four corners of its target, row by row.
    pub fn draw(&self, record: impl FnOnce(&mut wgpu::RenderPass<'_>)) -> Result<[[u8; 4]; 4]> {
        const SIDE: u32 = 64;
        let view = &self.texture(SIDE, &vec![[0; 4]; (SIDE * SIDE) as usize]);
        let ops = wgpu::Operations::default();
        let target =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
        let bytes = self.read((4 * SIDE * SIDE).into(), |encoder, buffer| {
            record(&mut encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[Some(target)],
                ..Default::default()
            }));
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
            let from = view.texture();
            let to = wgpu::TexelCopyBufferInfo { buffer, layout };
            encoder.copy_texture_to_buffer(from.as_image_copy(), to, from.size());
        })?;
        let corners = [0, SIDE - 1, SIDE * (SIDE - 1), SIDE * SIDE - 1];
        Ok(corners.map(|at| bytes.as_chunks().0[at as usize]))
    }

    fn read(
        &self,
        size: u64,
        fill: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Result<Vec<u8>> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let readable = self.device.create_buffer(&descriptor);
        let mut encoder =
            self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        fill(&mut encoder, &readable);
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(readable.get_mapped_range(..)?.to_vec())
    }
}
