# The component `wheel`: what the Python package holds beside its sources. scripts/python/backend.py adds the libraries.

if(NOT SKBUILD)
    return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)

# Graphviz would look for its plugins in the system's folder. Linked ones come along like any other library.
foreach(plugin core dot_layout neato_layout pango)
    find_library(GVPLUGIN_${plugin} gvplugin_${plugin} HINTS ${libgvc_LIBDIR}/graphviz REQUIRED)
    target_link_libraries(govsh-draw PRIVATE ${GVPLUGIN_${plugin}})
endforeach()
target_compile_definitions(govsh-draw PRIVATE BUNDLED)
set_target_properties(govsh-draw PROPERTIES INSTALL_RPATH ${libgvc_LIBDIR}/graphviz)

foreach(font LiberationSans-Regular LiberationSans-Bold LiberationSans-Italic DejaVuSans)
    find_file(FONT_${font} ${font}.ttf PATH_SUFFIXES liberation2 liberation dejavu PATHS /usr/share/fonts/truetype REQUIRED)
    list(APPEND borrowed ${FONT_${font}})
endforeach()
install(FILES scripts/python/fonts.conf ${borrowed} DESTINATION govsh/share/govsh/fonts ${in_wheel})

file(REAL_PATH ${DKJSON} dkjson)
install(FILES ${dkjson} DESTINATION govsh/share/govsh/lua ${in_wheel})

# The backend takes this list out again, having added the licence of each file in it.
list(APPEND borrowed ${dkjson})
list(JOIN borrowed "\n" borrowed)
file(WRITE ${GENERATED}/borrowed.txt "${borrowed}\n")
install(FILES ${GENERATED}/borrowed.txt DESTINATION govsh ${in_wheel})

install(TARGETS govsh govsh-draw govsh-view govsh-prove govsh-runtime DESTINATION govsh/bin ${in_wheel})
install(DIRECTORY lua/govsh lua/meta DESTINATION govsh/share/govsh/lua ${in_wheel})
install(DIRECTORY docs DESTINATION govsh/share/govsh ${in_wheel} FILES_MATCHING PATTERN *.md)
install(DIRECTORY share/examples DESTINATION govsh/share/govsh ${in_wheel})

install(CODE "
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\"
        \"${PROJECT_SOURCE_DIR}/scripts/python/methods.py\" \"$<TARGET_FILE:govsh>\" \"${GENERATED}/_commands.py\")"
    ${in_wheel})
install(FILES ${GENERATED}/_commands.py DESTINATION govsh ${in_wheel})
