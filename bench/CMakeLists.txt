add_executable(merge_cost merge_cost.cpp)
add_library(race_sketch MODULE sketch_contender.cpp)
target_link_libraries(merge_cost PRIVATE ringway::ringway)
target_link_libraries(race_sketch PRIVATE ringway::ringway)

if(NOT RINGWAY_RACE)
  return()
endif()
set(RINGWAY_PEERS "" CACHE PATH "Holds the installations openmpi/ and mpich/")

add_library(timing_loop OBJECT timing_loop.cpp)

add_executable(race_ringway ringway_contender.cpp)
target_link_libraries(race_ringway PRIVATE timing_loop ringway::ringway)

# Gloo's reduction is a template, so it gets the best code that this processor allows.
find_library(GLOO_LIBRARY gloo REQUIRED)
add_executable(race_gloo gloo_contender.cpp)
target_compile_options(race_gloo PRIVATE -march=native)
target_link_libraries(race_gloo PRIVATE timing_loop ${GLOO_LIBRARY} Threads::Threads)

foreach(mpi openmpi mpich)
  find_library(${mpi}_LIBRARY mpi PATHS ${RINGWAY_PEERS}/${mpi}/lib NO_DEFAULT_PATH REQUIRED)
  add_executable(race_${mpi} mpi_contender.cpp)
  target_compile_definitions(race_${mpi} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_include_directories(race_${mpi} SYSTEM PRIVATE ${RINGWAY_PEERS}/${mpi}/include)
  target_link_libraries(race_${mpi} PRIVATE timing_loop ${${mpi}_LIBRARY})
endforeach()
