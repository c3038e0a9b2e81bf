file(GLOB base_sources CONFIGURE_DEPENDS base/*.cpp)
add_library(ringway_base OBJECT ${base_sources})
target_include_directories(ringway_base PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(ringway_base PUBLIC fmt::fmt hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})

# The library's code, which the command and the tests link directly to reach its internals.
file(GLOB core_sources CONFIGURE_DEPENDS schedule/*.cpp transport/*.cpp runtime/*.cpp
     runtime/star/*.cpp sketch/*.cpp gpu/*.cpp fabric/*.cpp simulate/*.cpp plan/*.cpp)
add_library(ringway_core OBJECT ${core_sources})
precompile_headers(ringway_core)
target_link_libraries(ringway_core PUBLIC ringway_base hwy::hwy_contrib
                      nlohmann_json::nlohmann_json PkgConfig::sodium tomlplusplus::tomlplusplus)
# Fused multiply-adds would round differently from one processor to the next.
target_compile_options(ringway_core PRIVATE -fno-semantic-interposition -ffp-contract=off)
set_source_files_properties(runtime/communicator.cpp PROPERTIES
                            COMPILE_DEFINITIONS RINGWAY_VERSION="${PROJECT_VERSION}")

add_library(ringway SHARED $<TARGET_OBJECTS:ringway_base> $<TARGET_OBJECTS:ringway_core>)
add_library(ringway::ringway ALIAS ringway)
target_include_directories(ringway PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ringway INTERFACE cxx_std_20)
target_link_libraries(ringway PRIVATE fmt::fmt hwy::hwy hwy::hwy_contrib Threads::Threads
                      PkgConfig::sodium tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(ringway PRIVATE LINKER:--version-script=${exports}
                    LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(ringway PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                         LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)

# A module lies beside the library, and is loaded only by the version that it was built with.
set(tls_module ringway-tls-${PROJECT_VERSION})
set_source_files_properties(transport/tls.cpp PROPERTIES
                            COMPILE_DEFINITIONS RINGWAY_TLS_MODULE="lib${tls_module}.so")
if(OpenSSL_FOUND)
  add_library(ringway_tls MODULE transport/openssl/module.cpp)
  target_include_directories(ringway_tls PRIVATE .)
  target_link_libraries(ringway_tls PRIVATE OpenSSL::SSL)
  set_target_properties(ringway_tls PROPERTIES OUTPUT_NAME ${tls_module})
  add_dependencies(ringway_core ringway_tls)
else()
  message(WARNING "Without OpenSSL 3 there will be no federated mode")
endif()

set(ucx_module ringway-ucx-${PROJECT_VERSION})
set_source_files_properties(transport/ucx.cpp PROPERTIES
                            COMPILE_DEFINITIONS RINGWAY_UCX_MODULE="lib${ucx_module}.so")
if(TARGET PkgConfig::ucx)
  add_library(ringway_ucx MODULE transport/ucx/module.cpp)
  target_include_directories(ringway_ucx PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(ringway_ucx PRIVATE PkgConfig::ucx Threads::Threads)
  set_target_properties(ringway_ucx PROPERTIES OUTPUT_NAME ${ucx_module})
  add_dependencies(ringway_core ringway_ucx)
endif()

set(cuda_module ringway-cuda-${PROJECT_VERSION})
set_source_files_properties(gpu/device.cpp PROPERTIES
                            COMPILE_DEFINITIONS RINGWAY_CUDA_MODULE="lib${cuda_module}.so")
if(RINGWAY_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    add_subdirectory(gpu/cuda)
  endif()
endif()

# Readers of users' tables. They are no part of the library.
file(GLOB table_sources CONFIGURE_DEPENDS tables/*.cpp)
add_library(ringway_tables STATIC ${table_sources})
target_link_libraries(ringway_tables PUBLIC ringway_base PRIVATE ${CSV_LIBRARY})

# What a machine's links allow, and what its logs show. It is no part of the library either.
file(GLOB analysis_sources CONFIGURE_DEPENDS topology/*.cpp channels/*.cpp explain/*.cpp
     explain/*/*.cpp)
add_library(ringway_analysis STATIC ${analysis_sources})
target_link_libraries(ringway_analysis PUBLIC ringway_base pugixml::pugixml
                      nlohmann_json::nlohmann_json PRIVATE ringway_tables PkgConfig::hwloc)
target_compile_options(ringway_analysis PRIVATE -ffp-contract=off)
precompile_headers(ringway_analysis <filesystem> <set>)

# Tables, JSON and pages, whose style sheet and script are compiled in.
foreach(asset page.css lab.js)
  file(READ report/page/${asset} ${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/${asset})
endforeach()
configure_file(report/page/assets.hpp.in generated/report/page/assets.hpp @ONLY)
file(GLOB_RECURSE report_sources CONFIGURE_DEPENDS report/*.cpp)
add_library(ringway_report STATIC ${report_sources})
target_include_directories(ringway_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(ringway_report PUBLIC ringway_core ringway_analysis ringway_tables)
target_compile_options(ringway_report PRIVATE $<$<CONFIG:Release>:-O1>) # It compiles faster.
precompile_headers(ringway_report <nlohmann/json.hpp>)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ringway_command ${command_sources})
target_link_libraries(ringway_command PRIVATE ringway_base ringway_core ringway_report CLI11::CLI11
                      PkgConfig::hwloc)
precompile_headers(ringway_command <CLI/CLI.hpp>)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# It exports the C API to the merges that `ringway coordinator` loads.
set_target_properties(ringway_command PROPERTIES OUTPUT_NAME ringway ENABLE_EXPORTS ON
                                                 INSTALL_RPATH $ORIGIN/${bin_to_lib})
