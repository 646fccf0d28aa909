# Builds cotan as a conda package: rattler-build build --recipe conda/recipe.yaml
package:
  name: cotan
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - >-
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_INSTALL_LIBDIR=lib
      -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF -DCOTAN_UNITY=ON
      -DCOTAN_CUDA=OFF -DCOTAN_HIP=OFF -DCOTAN_MPI=OFF -DCOTAN_IPOPT=OFF
    - cmake --build build --parallel $CPU_COUNT --target cotan cotan_gradcheck cotan_doctor
    - cmake --install build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - cmake >=3.25
    - ninja
    - pkg-config
  host:
    - libhwy >=1.0.3
    - openblas >=0.3.21
    - eigen >=3.4
    - libboost-devel >=1.74
    - xxhash
    - libzip >=1.6
    - mpfr >=4
    - fast_float
    - rapidcheck
  run:
    # find_package(cotan) looks for these again.
    - openblas >=0.3.21
    - pkg-config

tests:
  - script:
      - cotan-doctor
      - tests/install/try system
    files:
      source:
        - examples/
        - tests/install/
    requirements:
      run:
        - gcc
        - gxx
        - cmake
        - make
        - rapidcheck

about:
  summary: Automatic differentiation over tensors for C++20
  license: MIT
  license_file: LICENSE
