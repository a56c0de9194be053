# The installed tree, and its Debian package. govsh finds share/govsh from where it runs, so the tree can be moved.

# `help` reads lua/meta and the manual. Small systems leave share/doc out, so it has a copy of its own.
install(DIRECTORY lua/govsh lua/meta DESTINATION share/govsh/lua)
install(DIRECTORY docs DESTINATION share/govsh FILES_MATCHING PATTERN *.md)
install(DIRECTORY lua/meta/ DESTINATION share/govsh/annotations)
install(DIRECTORY share/examples DESTINATION share/govsh)
install(DIRECTORY docs DESTINATION share/doc/govsh)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/govsh OPTIONAL)
install(FILES LICENSE DESTINATION share/doc/govsh RENAME copyright)
install(FILES scripts/completion/govsh.bash DESTINATION share/bash-completion/completions RENAME govsh)
# Debian's zsh looks in vendor-completions below /usr, and in site-functions below /usr/local.
install(FILES scripts/completion/_govsh DESTINATION share/zsh/site-functions)
install(FILES scripts/completion/_govsh DESTINATION share/zsh/vendor-completions)

# The reference comes from the command table, so govsh itself writes it.
install(CODE "
    execute_process(RESULT_VARIABLE status COMMAND \"$<TARGET_FILE:govsh>\"
        \"${PROJECT_SOURCE_DIR}/scripts/manual/make.lua\" \"${GENERATED}/man\" \"${GENERATED}/annotations\")
    if(NOT status EQUAL 0)
        message(FATAL_ERROR \"could not write the manual\")
    endif()")
install(DIRECTORY ${GENERATED}/man DESTINATION share)
install(DIRECTORY ${GENERATED}/annotations DESTINATION share/govsh)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The govsh authors")
set(CPACK_PACKAGE_DESCRIPTION "govsh opens an ONNX model to look at it, match patterns, apply rewrites and run passes.
Each change is checked, and can be drawn, compared and undone.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "lua-dkjson, fonts-dejavu-core, fonts-liberation2")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "less, libsixel-bin, xdg-utils")
include(CPack)
