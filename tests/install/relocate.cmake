# Installs cotan, moves the prefix, and builds and runs a user's project against it.
function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(moved "${SCRATCH}/moved prefix")
file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/prefix)
file(RENAME ${SCRATCH}/prefix ${moved})

file(GLOB_RECURSE package_files ${moved}/*.cmake)
foreach(path IN LISTS package_files)
  file(READ ${path} content)
  foreach(folder ${SOURCE} ${BUILD})
    string(FIND "${content}" "${folder}/" at)
    if(at GREATER -1)
      message(FATAL_ERROR "${path} refers to ${folder}")
    endif()
  endforeach()
endforeach()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${SCRATCH}/consumer -G ${GENERATOR}
  -DCMAKE_PREFIX_PATH=${moved} -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS}
  -DWITH_MPI=${MPI})
run(${CMAKE_COMMAND} --build ${SCRATCH}/consumer)
run(${SCRATCH}/consumer/uses_cotan)
run(${SCRATCH}/consumer/uses_gradcheck)
if(MPI)
  run(${SCRATCH}/consumer/uses_mpi)
endif()
file(REMOVE_RECURSE ${SCRATCH})
