# Everything needed to build pysample without root:
#
#   conda env create -f environment.yml && conda activate pysample
#   cmake -S . -B build -G Ninja && cmake --build build
#   cmake --install build --prefix "$CONDA_PREFIX"
name: pysample
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - c-compiler
  - cxx-compiler
  - cmake >=3.20
  - ninja
  - pkg-config
  - catch2
  - elfutils
  - fmt
  - libboost-devel
  - liblzma-devel
  - libunwind
  - ncurses
  - nlohmann_json
  - pip
  - zlib
