# shellcheck shell=bash
# Sourced by the other scripts. `need cuda llvm` puts those compilers on PATH: the machine's own
# where it has them, and otherwise a copy that is installed once, outside the checkout.

toolchains=${KERNELSMITH_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/kernelsmith-toolchains}

have() {
    local tool
    for tool; do command -v "$tool" >/dev/null || return 1; done
}

# from_conda NAME PACKAGE...: installs the packages as environment NAME, unless that was done.
from_conda() {
    local prefix=$toolchains/$1 conda
    shift
    # The marker file is written last, so an interrupted or outdated install is redone.
    [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "error: installing $* needs micromamba, mamba or conda, and none is on PATH." >&2
        echo "  Get one: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
        return 1
    }
    echo "Installing $* into $prefix" >&2
    mkdir -p "$toolchains" && rm -rf "$prefix" || return
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || {
        echo "error: cannot install $*" >&2
        return 1
    }
    echo "$*" >"$prefix/.packages"
}

# from_apt PACKAGE...: installs what is missing of the Debian packages.
from_apt() {
    dpkg --status "$@" &>/dev/null && return
    have apt-get || {
        echo "error: install your system's equivalent of the Debian packages $*" >&2
        return 1
    }
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing $*" >&2
    "${sudo[@]}" apt-get update -qq >&2 &&
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2
}

# from_pypi NAME ARGUMENT...: unpacks wheels of the programs' own makers into folder NAME.
from_pypi() {
    local prefix=$toolchains/$1
    shift
    [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix" &&
        python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
            --only-binary=:all: --no-deps --target "$prefix" "$@" >&2 &&
        echo "$*" >"$prefix/.packages"
}

need_cuda() {
    have nvcc || [[ ! -x /usr/local/cuda/bin/nvcc ]] || PATH=$PATH:/usr/local/cuda/bin
    have nvcc cuobjdump nvdisasm && return
    from_conda cuda cuda-version=13.0 cuda-nvcc cuda-cuobjdump cuda-nvdisasm cuda-cudart-dev cuda-cccl &&
        PATH=$toolchains/cuda/bin:$PATH
}

# nvcc 12.4, which the tests find through OLDER_NVCC.
need_older_cuda() {
    from_conda cuda-12.4 cuda-version=12.4 cuda-nvcc cuda-cudart-dev cuda-cccl &&
        export OLDER_NVCC=$toolchains/cuda-12.4/bin/nvcc
}

# nvcc 13.5, in NEWEST_CUDA and not on PATH.
need_newest_cuda() {
    from_pypi cuda-13.5 nvidia-{nvvm,cuda-{nvcc,crt,runtime,cuobjdump,nvdisasm}}=='13.5.*' nvidia-cuda-cccl &&
        export NEWEST_CUDA=$toolchains/cuda-13.5/nvidia/cu13
}

# NVIDIA's compiler for Windows, and what it takes to build a program for Windows and to run it.
need_wine() {
    from_apt wine wine64 gcc-mingw-w64-x86-64-win32 &&
        from_conda rust-src --no-deps "rust-src=$(rustc --version | cut -d ' ' -f 2)" &&
        from_pypi cuda-windows --platform win_amd64 nvidia-{nvvm,cuda-nvcc}==13.0.88
}

# The `rust-version` of Cargo.toml, with the standard library for Windows.
need_oldest_rust() {
    from_conda rust-1.89 --no-deps rust=1.89 rust-std-{"$(uname -m)"-unknown-linux-gnu,x86_64-pc-windows-msvc}=1.89 &&
        export OLDEST_RUSTC=$toolchains/rust-1.89/bin/rustc
}

# The headers of cuBLAS and cuRAND, which some corpora include.
need_cuda_libraries() {
    from_conda cuda-libraries --no-deps libcublas-dev=13.1 libcurand-dev=10.4.0 &&
        export CUDA_LIBRARIES_INCLUDE=$toolchains/cuda-libraries/targets/$(uname -m)-linux/include
}

# expose NAME PROGRAM...: puts only these programs of environment NAME on PATH. The rest of it
# would hide the system's linker.
expose() {
    local prefix=$toolchains/$1 program
    shift
    mkdir -p "$prefix/exposed" || return
    for program; do
        [[ -e $prefix/exposed/$program ]] || ln -sf "../bin/$program" "$prefix/exposed/" || return
    done
    PATH=$prefix/exposed:$PATH
}

# Always installed, because a system's clang is seldom new enough to write SPIR-V.
need_llvm() {
    from_conda llvm clangxx=22 lld=22 llvm-tools=22 rocm-device-libs spirv-tools glslang shaderc &&
        expose llvm clang clang++ lld-link llvm-{dis,lib,objdump,readelf} spirv-{as,dis,opt,val} glslc glslang
}

# clang 23, which the tests find through NEWEST_CLANG. conda-forge has its other tools only from LLVM 22.
need_newest_clang() {
    local prefix=$toolchains/clang-23
    need_llvm && need_clangd && from_conda clang-23 clangxx=23 &&
        ln -sf ../../llvm/bin/{lld,ld.lld,llvm-{ar,mc,objcopy,objdump}} ../../clangd/bin/clang-offload-bundler "$prefix/bin" &&
        ln -sfn ../../llvm/lib/amdgcn "$prefix/lib/amdgcn" &&
        export NEWEST_CLANG=$prefix/bin/clang++
}

need_hip() {
    have hipcc || [[ ! -x /opt/rocm/bin/hipcc ]] || PATH=$PATH:/opt/rocm/bin
    have hipcc || from_apt hipcc libamdhip64-dev rocm-device-libs
}

need_sycl() {
    have icpx || { from_conda sycl dpcpp_linux-64=2025.3.2 && expose sycl icpx; }
}

# From its makers' wheel, which also has sccache-dist.
need_sccache() {
    from_pypi sccache sccache==0.16.0 && PATH=$toolchains/sccache/bin:$PATH
}

# Redis as sccache's storage, and the sandbox of sccache-dist.
need_cluster() {
    need_sccache && { have redis-server bwrap || from_apt redis-server bubblewrap; }
}

# From its makers' wheel, since conda-forge has no build.
need_slang() {
    from_pypi slang slangtorch==1.3.22 && PATH=$toolchains/slang/slangtorch/bin:$PATH
}

# CUTLASS's headers, which flash attention includes.
need_cutlass() {
    from_conda cutlass --no-deps cutlass=3.8.0 && export KERNELSMITH_DEP_CUTLASS=$toolchains/cutlass
}

need_clangd() {
    from_conda clangd clang-tools=22 clang=22 && expose clangd clangd
}

# A bundler that compresses, in BUNDLER.
need_bundler() {
    need_clangd && export BUNDLER=$toolchains/clangd/bin/clang-offload-bundler
}

need_build_systems() {
    from_conda build-systems cmake=4 meson ninja && expose build-systems cmake meson ninja
}

# Triton compiles with no GPU. Tests import it from TRITON_PACKAGES.
need_triton() {
    from_pypi triton triton==3.6.0 && export TRITON_PACKAGES=$toolchains/triton
}

# PyTorch's library of kernels, in LIBTORCH_CUDA.
need_pytorch() {
    [[ -f ${LIBTORCH_CUDA:-} ]] && return
    from_pypi pytorch torch==2.11.0 && export LIBTORCH_CUDA=$toolchains/pytorch/torch/lib/libtorch_cuda.so
}

need_rust_analyzer() {
    rust-analyzer --version &>/dev/null || rustup component add rust-analyzer
}

# Runs OpenCL on the CPU. Tests load its library from POCL_PREFIX.
need_pocl() {
    from_conda pocl pocl-cpu=7.1 && export POCL_PREFIX=$toolchains/pocl
}

# Runs Vulkan on the CPU.
need_lavapipe() {
    compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null || from_apt mesa-vulkan-drivers libvulkan1
}

# Debian 12's has no arrays of bindings.
need_newer_lavapipe() {
    need_lavapipe && from_conda lavapipe mesa-lavapipe=26.2 &&
        NEWER_LAVAPIPE=$(echo "$toolchains"/lavapipe/share/vulkan/icd.d/lvp_icd*.json) && export NEWER_LAVAPIPE
}

# Compiles shaders for AMD GPUs, with none present.
need_radv() {
    compgen -G '/usr/share/vulkan/icd.d/radeon_icd*.json' >/dev/null || from_apt mesa-vulkan-drivers libvulkan1
}

# Compiles SPIR-V for Intel GPUs, with none present. Debian 12 has it in the driver's package.
need_ocloc() {
    have ocloc || from_apt intel-ocloc 2>/dev/null || from_apt intel-opencl-icd
}

# A root folder with the Mesa and the ocloc of Debian sid, from the mirror that apt already uses.
need_debian_sid() {
    local prefix=$toolchains/debian-sid mirror package
    export DEBIAN_SID=$prefix/root
    [[ -f $prefix/.packages ]] && return
    from_apt debian-archive-keyring && apt-get update -qq >&2 || return
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    echo "Installing Mesa and ocloc of Debian sid into $prefix" >&2
    rm -rf "$prefix" && mkdir -p "$prefix"/{lists/partial,archives/partial,empty,root} || return
    echo "deb $mirror sid main" >"$prefix/sources.list"
    : >"$prefix/status"
    local apt=(apt-get -qq "-oDir::Etc::SourceList=$prefix/sources.list" "-oDir::Etc::SourceParts=$prefix/empty"
        "-oDir::State::Lists=$prefix/lists" "-oDir::State::status=$prefix/status" "-oDir::Cache=$prefix")
    "${apt[@]}" update >&2 &&
        "${apt[@]}" install --download-only --no-install-recommends \
            base-files intel-ocloc libigc2 libigdfcl2 mesa-vulkan-drivers mesa-drm-shim >&2 || return
    for package in "$prefix"/archives/*.deb; do dpkg --extract "$package" "$prefix/root" || return; done
    rm -r "$prefix/archives" && touch "$prefix/.packages"
}

need_arm_gxx() {
    have aarch64-linux-gnu-g++ || from_apt g++-aarch64-linux-gnu
}

need_chromium() {
    have chromium || from_apt chromium
}

need_jsonschema() {
    have jsonschema || from_apt python3-jsonschema
}

need_spirv_cross() {
    have spirv-cross || from_apt spirv-cross
}

need() {
    local name
    for name; do "need_$name" || return; done
    export PATH
}
