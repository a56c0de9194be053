cmake_minimum_required(VERSION 3.18)
project(govsh VERSION 0.1.0 DESCRIPTION "A shell for looking into ONNX models and changing them safely" LANGUAGES C)

option(GOVSH_WERROR "Treat compiler warnings as errors" OFF)
option(GOVSH_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(GOVSH_FUZZ "Build tests/fuzz with libFuzzer and the sanitizers (needs Clang)" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(GENERATED ${PROJECT_BINARY_DIR}/generated)

# Contraction is off so that a result does not depend on which multiplications the compiler chose to fuse.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -ffunction-sections -fdata-sections)
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
include_directories(src ${GENERATED})
if(GOVSH_WERROR)
    add_compile_options(-Werror)
endif()
if(GOVSH_SANITIZE OR GOVSH_FUZZ)
    add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O2)
endif()
if(GOVSH_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
    # GCC defines this. Without it, freed blocks are kept for reuse, where the sanitizer cannot watch them.
    add_compile_definitions(__SANITIZE_ADDRESS__)
endif()

include(scripts/cmake/dependencies.cmake)
include(scripts/cmake/generated.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(shell|draw|view|runtime|prove/solver)/[^/]*$")
add_library(govsh-core STATIC ${core_sources} ${generated_sources})
target_link_libraries(govsh-core PUBLIC ${core_libraries})

# add_program(NAME FOLDER LIBRARY...)
function(add_program name folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    if(sources)
        add_executable(${name} ${sources})
        target_link_libraries(${name} PRIVATE govsh-core ${ARGN})
        install(TARGETS ${name})
    endif()
endfunction()

# Graphviz, Z3 and onnxruntime get programs of their own: they are slow to load, and only a process can be stopped at
# any time. onnxruntime is looked for when it is needed, so the build does without it.
# libmicrohttpd has one because it is slow to load too.
# Graphviz's licence also keeps it out of a binary that links Readline.
add_program(govsh src/shell PkgConfig::readline)
add_program(govsh-draw src/draw PkgConfig::libcgraph PkgConfig::libgvc)
add_program(govsh-view src/view PkgConfig::libmicrohttpd)
add_program(govsh-prove src/prove/solver PkgConfig::z3)
add_program(govsh-runtime src/runtime ${CMAKE_DL_LIBS})
target_compile_definitions(govsh PRIVATE GOVSH_VERSION="${PROJECT_VERSION}")

# The build folder gets the share/govsh of an installed tree, as links into the sources.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/govsh)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/share/govsh/lua SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/docs ${PROJECT_BINARY_DIR}/share/govsh/docs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/share/examples ${PROJECT_BINARY_DIR}/share/govsh/examples SYMBOLIC)

include(scripts/cmake/tests.cmake)
include(scripts/cmake/install.cmake)
include(scripts/cmake/wheel.cmake)
