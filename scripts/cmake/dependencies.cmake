# Finds what govsh is built on, and names the Debian packages of whatever is missing.

set(missing "")

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
    message(FATAL_ERROR "pkg-config is missing. On Debian: apt install pkg-config")
endif()

file(STRINGS scripts/packages.txt rows REGEX "^build .* library ")
foreach(row ${rows})
    string(REGEX MATCH "^build +([^ ]+) +library +([^ ]+)" row "${row}")
    set(package ${CMAKE_MATCH_1})
    set(module ${CMAKE_MATCH_2})
    pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
    if(NOT ${module}_FOUND)
        list(APPEND missing ${package})
    endif()
endforeach()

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
