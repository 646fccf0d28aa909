# Everything that ./dev demo and ./dev test need, for a user without root:
#
#   conda env create -f environment.yml && conda activate cotan
#
# For the optional parts, add ipopt, and openmpi or your cluster's own MPI.
name: cotan
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc >=12
  - gxx >=12
  - binutils
  - cmake >=3.25
  - ninja
  - pkg-config
  - libhwy >=1.0.3
  - openblas >=0.3.21
  - eigen >=3.4
  - libboost-devel >=1.74
  - xxhash
  - libzip >=1.6
  - mpfr >=4
  - fast_float
  # Only the tests need the rest.
  - make
  - rapidcheck
  - gtest
  - dlpack
  - nlohmann_json >=3.10
  - python >=3.10
