# Finds the GPU toolkits' headers, and sets COTAN_WITH_NAME and COTAN_NAME_FOLDERS for CUDA and HIP.
# The libraries are loaded on first use, so nothing of this reaches the installed package.

function(cotan_find_cuda)
  find_path(COTAN_CUDA_INCLUDE_DIR nvrtc.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
  if(NOT COTAN_CUDA_INCLUDE_DIR OR NOT EXISTS ${COTAN_CUDA_INCLUDE_DIR}/cuda.h)
    cotan_settle_part(CUDA FALSE "no toolkit with nvrtc.h and cuda.h was found; CUDA_HOME names one")
    return()
  endif()
  # Older ones may lack cusolverDnXgeev.
  file(STRINGS ${COTAN_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION +[0-9]+$")
  string(REGEX MATCH "[0-9]+$" version "${version}")
  if(version LESS 12080)
    cotan_settle_part(CUDA FALSE "the toolkit in ${COTAN_CUDA_INCLUDE_DIR} is older than 12.8")
    return()
  endif()

  # NVIDIA's HPC SDK has cuda/VERSION beside math_libs/VERSION, and links without the version.
  cmake_path(SET root NORMALIZE ${COTAN_CUDA_INCLUDE_DIR}/../)
  math(EXPR major "${version} / 1000")
  math(EXPR minor "${version} % 1000 / 10")
  set(folders ${COTAN_CUDA_INCLUDE_DIR})
  foreach(header cublas_v2.h cusolverDn.h cufft.h)
    unset(folder)
    find_path(folder ${header} NO_CACHE NO_DEFAULT_PATH PATH_SUFFIXES include
      HINTS ${COTAN_CUDA_INCLUDE_DIR} ${root}../../math_libs/${major}.${minor} ${root}../math_libs)
    if(NOT folder)
      cotan_settle_part(CUDA FALSE "the toolkit in ${COTAN_CUDA_INCLUDE_DIR} lacks ${header}")
      return()
    endif()
    list(APPEND folders ${folder})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(COTAN_CUDA_FOLDERS ${folders} CACHE INTERNAL "")
  cotan_settle_part(CUDA TRUE "")
endfunction()

cotan_find_cuda()

find_path(COTAN_HIP_INCLUDE_DIR hip/hiprtc.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
set(COTAN_HIP_FOLDERS ${COTAN_HIP_INCLUDE_DIR} CACHE INTERNAL "")
cotan_settle_part(HIP "${COTAN_HIP_INCLUDE_DIR}" "hip/hiprtc.h was not found; ROCM_PATH names its toolkit")
