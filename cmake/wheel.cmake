# A wheel's ringway/ has the binding, the command in bin/, and in lib/ the modules and the libraries
# that the first two need. Only the C and C++ runtimes come from the system.
set_target_properties(ringway_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(ringway_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
foreach(target ringway_python ringway_command)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()
install(TARGETS ringway_python ringway_command LIBRARY DESTINATION ringway
        RUNTIME DESTINATION ringway/bin)
install(TARGETS ${modules} LIBRARY DESTINATION ringway/lib)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:ringway_command>
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  set(package ${CMAKE_INSTALL_PREFIX}/ringway)
  foreach(library ${libraries})
    # A wheel holds no links, so each file takes the name by which it is needed.
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} file)
    file(INSTALL ${file} DESTINATION ${package}/lib RENAME ${name})

    cmake_path(GET file FILENAME real_name)
    execute_process(COMMAND dpkg-query --search */${real_name} OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" owner "${owner}")
    if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
      file(REAL_PATH /usr/share/doc/${owner}/copyright licence)
      file(INSTALL ${licence} DESTINATION ${package}/lib RENAME ${name}.copyright)
    else()
      message(WARNING "The wheel has ${name} without its licence; add that before you pass it on")
    endif()
  endforeach()
]])
