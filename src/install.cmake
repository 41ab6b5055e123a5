if(SKBUILD)
  # With all in the wheel's data folder, the binary finds its libraries inside the wheel too, which
  # is where auditwheel looks.
  foreach(folder BINDIR LIBDIR MANDIR DATADIR)
    set(CMAKE_INSTALL_${folder} ${SKBUILD_DATA_DIR}/${CMAKE_INSTALL_${folder}})
  endforeach()
endif()
install(TARGETS pysample RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS pysample_tasks pysample_mpi pysample_memory
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/pysample)
install(FILES docs/pysample.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES scripts/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME pysample)
if(NOT SKBUILD)
  return()
endif()

# A wheel carries every library but glibc. RPATH, unlike RUNPATH, also serves the libraries' own needs.
set_target_properties(pysample PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/pysample" INSTALL_RPATH_USE_LINK_PATH OFF)
target_link_options(pysample PRIVATE LINKER:--disable-new-dtags)
install(TARGETS pysample_tasks LIBRARY DESTINATION pysample)
install(CODE "set(binary [[$<TARGET_FILE:pysample>]])
              set(installed [[${CMAKE_INSTALL_BINDIR}/pysample]])
              set(package [[${SKBUILD_PLATLIB_DIR}/pysample]])
              set(conda [[${compiler_prefix}]])
              set(libraries [[${CMAKE_INSTALL_LIBDIR}/pysample]])
              set(licences [[${SKBUILD_METADATA_DIR}/licenses]])")
install(SCRIPT src/bundle.cmake)
install(FILES docs/libraries.md DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
