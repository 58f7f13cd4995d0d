//! The names of shader stages.

use spirv::ExecutionModel;

/// The name of an execution model, or else its number.
pub(crate) fn stage(model: u32) -> String {
    use ExecutionModel as Model;
    let name = match Model::from_u32(model) {
        Some(Model::GLCompute) => "compute",
        Some(Model::Vertex) => "vertex",
        Some(Model::TessellationControl) => "tessellation-control",
        Some(Model::TessellationEvaluation) => "tessellation-evaluation",
        Some(Model::Geometry) => "geometry",
        Some(Model::Fragment) => "fragment",
        Some(Model::TaskNV | Model::TaskEXT) => "task",
        Some(Model::MeshNV | Model::MeshEXT) => "mesh",
        Some(Model::RayGenerationKHR) => "ray-generation",
        Some(Model::IntersectionKHR) => "intersection",
        Some(Model::AnyHitKHR) => "any-hit",
        Some(Model::ClosestHitKHR) => "closest-hit",
        Some(Model::MissKHR) => "miss",
        Some(Model::CallableKHR) => "callable",
        Some(Model::Kernel) | None => return model.to_string(),
    };
    name.to_owned()
}
