# Finds what govsh is built on, and names the Debian packages of whatever is missing.

set(missing "")

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
    message(FATAL_ERROR "pkg-config is missing. On Debian: apt install pkg-config")
endif()

macro(need_library module package)
    pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
    if(NOT ${module}_FOUND)
        list(APPEND missing ${package})
    endif()
endmacro()

need_library(readline libreadline-dev)
need_library(lua5.4 liblua5.4-dev)
need_library(lua5.4-lpeg lua-lpeg-dev)
need_library(libprotobuf-c libprotobuf-c-dev)
need_library(libzip libzip-dev)
need_library(libxxhash libxxhash-dev)
need_library(libpcre2-8 libpcre2-dev)
need_library(libutf8proc libutf8proc-dev)
need_library(libcgraph libgraphviz-dev)
need_library(libgvc libgraphviz-dev)
need_library(z3 libz3-dev)

find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
    list(APPEND missing protobuf-c-compiler)
endif()

find_file(DKJSON dkjson.lua PATH_SUFFIXES share/lua/5.4)
if(NOT DKJSON)
    list(APPEND missing lua-dkjson)
endif()

if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Some packages are missing. On Debian:\n  apt install ${missing}\n")
endif()

find_package(Threads REQUIRED)
set(core_libraries PkgConfig::lua5.4-lpeg PkgConfig::lua5.4 PkgConfig::libprotobuf-c PkgConfig::libzip
    PkgConfig::libxxhash PkgConfig::libpcre2-8 PkgConfig::libutf8proc Threads::Threads m)

# glibc has vector forms of exp, erf and tanh on some processors only.
find_library(MVEC mvec)
if(MVEC)
    list(APPEND core_libraries ${MVEC})
    add_compile_definitions(GOVSH_HAVE_MVEC)
endif()
