# What the build writes: protobuf messages, the tables that spare bindings and operators a shared list, and bytecode.

set(generated_sources "")
file(MAKE_DIRECTORY ${GENERATED}/onnx)

file(GLOB schemas CONFIGURE_DEPENDS src/onnx/*.proto)
foreach(schema ${schemas})
    get_filename_component(stem ${schema} NAME_WLE)
    set(outputs ${GENERATED}/onnx/${stem}.pb-c.c ${GENERATED}/onnx/${stem}.pb-c.h)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${schema} VERBATIM
        COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/src/onnx --c_out=${GENERATED}/onnx ${schema})
    list(APPEND generated_sources ${outputs})
endforeach()

# Writes NAME.c from the template NAME.c.in and the sources below FOLDER.
macro(add_table name folder pattern)
    file(GLOB_RECURSE scanned CONFIGURE_DEPENDS ${folder}/*.c)
    add_custom_command(OUTPUT ${GENERATED}/${name}.c VERBATIM
        DEPENDS ${scanned} ${CMAKE_CURRENT_LIST_DIR}/table.cmake ${CMAKE_CURRENT_LIST_DIR}/${name}.c.in
        COMMAND ${CMAKE_COMMAND} "-DSOURCES=${scanned}" "-DPATTERN=${pattern}" -DOUTPUT=${GENERATED}/${name}.c
                -DTEMPLATE=${CMAKE_CURRENT_LIST_DIR}/${name}.c.in -P ${CMAKE_CURRENT_LIST_DIR}/table.cmake)
    list(APPEND generated_sources ${GENERATED}/${name}.c)
endmacro()

add_table(core_modules src/bind "^int open_([a-z0-9_]+).lua_State [*]L. [{]")
add_table(op_families src/ops "^OP_FAMILY[(]([A-Za-z0-9_]+)")

# Compiling Lua's modules at each start would take as long as optimizing a small model. A running govsh has the file
# mapped, so it is replaced and not overwritten.
set(compiled_modules ${PROJECT_BINARY_DIR}/share/govsh/compiled)
file(GLOB_RECURSE lua_modules CONFIGURE_DEPENDS lua/govsh/*.lua)
add_executable(precompile ${CMAKE_CURRENT_LIST_DIR}/precompile.c)
target_link_libraries(precompile PRIVATE govsh-core)
add_custom_command(OUTPUT ${compiled_modules} DEPENDS precompile ${lua_modules} VERBATIM
    COMMAND precompile ${compiled_modules}.new ${lua_modules}
    COMMAND ${CMAKE_COMMAND} -E rename ${compiled_modules}.new ${compiled_modules})
add_custom_target(compiled-modules ALL DEPENDS ${compiled_modules})
install(FILES ${compiled_modules} DESTINATION share/govsh OPTIONAL)
