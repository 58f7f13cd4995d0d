// quad.wgsl declares the same group, so one bind group serves both pipelines.
struct Look {
    opacity: f32,
    tint: vec3f,
}

@group(0) @binding(0) var<uniform> look: Look;
@group(0) @binding(1) var picture: texture_2d<f32>;
@group(0) @binding(2) var nearest: sampler;

@fragment
fn paint() -> @location(0) vec4f {
    return vec4f(look.tint, look.opacity);
}
