# One compilation must give, in order, the message that stands beside each mistake.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
file(READ ${source} text)
string(REGEX MATCHALL "// error: [^\n]+" messages "${text}")
list(TRANSFORM messages REPLACE "// error: " "")
list(JOIN messages ".*" in_order)

add_test(NAME "each mistake gets its one-sentence error"
         COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -I${PROJECT_SOURCE_DIR}/include -ptx ${source})
set_tests_properties("each mistake gets its one-sentence error" PROPERTIES PASS_REGULAR_EXPRESSION "${in_order}")
