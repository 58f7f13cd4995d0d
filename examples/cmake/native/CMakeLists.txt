cmake_minimum_required(VERSION 3.24)
project(filters LANGUAGES CXX CUDA)
option(WITH_SPILL "Add a kernel that spills" OFF)

add_library(filters STATIC scale.cu)
if(WITH_SPILL)
    target_sources(filters PRIVATE smooth.cu)
endif()
set_target_properties(filters PROPERTIES CUDA_ARCHITECTURES "80;90" POSITION_INDEPENDENT_CODE ON)
# With this, findings have lines. It changes no instruction.
target_compile_options(filters PRIVATE -lineinfo)
install(TARGETS filters DESTINATION lib)

# Tells build.rs where the CUDA runtime is.
find_package(CUDAToolkit REQUIRED)
file(GENERATE OUTPUT "${CMAKE_INSTALL_PREFIX}/cuda-libraries.txt" CONTENT "$<TARGET_FILE_DIR:CUDA::cudart_static>")
