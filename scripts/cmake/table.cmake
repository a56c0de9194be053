# Fills TEMPLATE's @ROWS@ with ROW(name) for each line of SOURCES that matches PATTERN, whose group is the name.

set(ROWS "")
foreach(source ${SOURCES})
    file(STRINGS ${source} lines REGEX "${PATTERN}")
    foreach(line ${lines})
        if(line MATCHES "${PATTERN}")
            string(APPEND ROWS " ROW(${CMAKE_MATCH_1})")
        endif()
    endforeach()
endforeach()
file(READ ${TEMPLATE} text)
string(CONFIGURE "${text}" text @ONLY)
file(WRITE ${OUTPUT} "${text}")
