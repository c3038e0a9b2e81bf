# Each folder is a layer: one target, ringway_FOLDER, and one namespace, ringway::FOLDER. The layers
# are declared from the bottom up, and a layer includes only those before it. scripts/check_layers.py
# takes the order from this file.

# layer(FOLDER [USES library...] [EXCLUDE regex])
function(layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" EXCLUDE USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  if(given_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${given_EXCLUDE})
  endif()
  add_library(ringway_${folder} OBJECT ${sources})
  target_include_directories(ringway_${folder} PUBLIC ${PROJECT_SOURCE_DIR}/include .)
  target_link_libraries(ringway_${folder} PUBLIC fmt::fmt ${given_USES})
  if(layers)
    list(GET layers -1 below)
    target_link_libraries(ringway_${folder} PUBLIC ${below})
  endif()
  # Fused multiply-adds would round differently from one processor to the next.
  target_compile_options(ringway_${folder} PRIVATE -fno-semantic-interposition -ffp-contract=off)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # This allows prefetches for writing. Processors that lack the instruction ignore it.
    target_compile_options(ringway_${folder} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mprfchw>)
  endif()
  set(layers ${layers} ringway_${folder} PARENT_SCOPE)
endfunction()

# Programs load these at run time. Ninja would ignore a dependency of an object library on them.
add_custom_target(ringway_transport_modules)

# Linking `name` links the code of all the layers that have been declared so far.
function(bundle_layers name)
  add_library(${name} INTERFACE)
  add_dependencies(${name} ringway_transport_modules)
  foreach(target ${layers})
    target_link_libraries(${name} INTERFACE ${target} $<TARGET_OBJECTS:${target}>)
  endforeach()
endfunction()

# These layers make up the library.
layer(base USES hwy::hwy ZLIB::ZLIB)
layer(os USES Threads::Threads PkgConfig::hwloc ${CMAKE_DL_LIBS})
layer(fabric USES tomlplusplus::tomlplusplus PkgConfig::yaml)
layer(schedule)
layer(simulate)
layer(plan)
layer(call)
layer(kernels)
layer(transport USES PkgConfig::sodium EXCLUDE /module.cpp$)
layer(bootstrap USES nlohmann_json::nlohmann_json)
layer(control)
layer(exec)
layer(engine)
layer(federation)
layer(api)
layer(sketch USES hwy::hwy_contrib)
layer(gpu EXCLUDE /cuda/)
bundle_layers(ringway_internals)
target_compile_definitions(ringway_api PRIVATE RINGWAY_VERSION="${PROJECT_VERSION}")
# Highway includes this file again for each instruction set.
set_target_properties(ringway_kernels PROPERTIES UNITY_BUILD OFF)

add_library(ringway SHARED)
add_library(ringway::ringway ALIAS ringway)
target_include_directories(ringway PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ringway INTERFACE cxx_std_20)
target_link_libraries(ringway PRIVATE ${layers})
add_dependencies(ringway ringway_transport_modules)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(ringway PRIVATE LINKER:--version-script=${exports}
                    LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(ringway PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                         LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)

# A module lies beside the library, and is loaded only by the version that it was built with.
set(tls_module ringway-tls-${PROJECT_VERSION})
set(ucx_module ringway-ucx-${PROJECT_VERSION})
set(cuda_module ringway-cuda-${PROJECT_VERSION})
target_compile_definitions(ringway_transport PRIVATE RINGWAY_TLS_MODULE="lib${tls_module}.so"
                                                     RINGWAY_UCX_MODULE="lib${ucx_module}.so")
target_compile_definitions(ringway_gpu PRIVATE RINGWAY_CUDA_MODULE="lib${cuda_module}.so")

function(transport_module name)
  add_library(ringway_${name}_code OBJECT transport/${name}/module.cpp)
  target_include_directories(ringway_${name}_code PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(ringway_${name}_code PRIVATE ${ARGN})
  set_target_properties(ringway_${name}_code PROPERTIES UNITY_BUILD OFF)
  add_library(ringway_${name} MODULE $<TARGET_OBJECTS:ringway_${name}_code>)
  target_link_libraries(ringway_${name} PRIVATE ${ARGN})
  set_target_properties(ringway_${name} PROPERTIES OUTPUT_NAME ${${name}_module})
  add_dependencies(ringway_transport_modules ringway_${name})
endfunction()

if(OpenSSL_FOUND)
  transport_module(tls OpenSSL::SSL)
else()
  message(WARNING "Without OpenSSL 3 there will be no federated mode")
endif()
if(TARGET PkgConfig::ucx)
  transport_module(ucx PkgConfig::ucx Threads::Threads)
endif()
if(RINGWAY_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    add_subdirectory(gpu/cuda)
  endif()
endif()

if(NOT RINGWAY_COMMAND)
  return()
endif()

# These layers are only in the command.
layer(tables)
layer(topology USES pugixml::pugixml)
layer(channels)
layer(nccl)
layer(step)
layer(explain USES PkgConfig::rapidjson)
layer(report)
bundle_layers(ringway_command_internals)
layer(cli USES CLI11::CLI11)

# The style sheet and the script of the HTML pages are compiled in.
foreach(asset page.css lab.js)
  file(READ report/html/${asset} ${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/html/${asset})
endforeach()
configure_file(report/html/assets.hpp.in generated/report/html/assets.hpp @ONLY)
target_include_directories(ringway_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_options(ringway_report PRIVATE $<$<CONFIG:Release>:-O1>) # It compiles faster.

add_executable(ringway_command $<TARGET_OBJECTS:ringway_cli>)
target_link_libraries(ringway_command PRIVATE ringway_cli ringway_command_internals)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# The command exports the C API to the merges that `ringway coordinator` loads.
set_target_properties(ringway_command PROPERTIES OUTPUT_NAME ringway ENABLE_EXPORTS ON
                                                 INSTALL_RPATH $ORIGIN/${bin_to_lib})
