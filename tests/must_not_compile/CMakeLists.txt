# Each mistake is compiled alone, and its first error must have the words that stand beside it.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
file(READ ${source} text)
string(REGEX MATCH "^.*points, std::string[^\n]+" opening "${text}")
string(REPLACE ";" "<semicolon>" text "${text}") # which would split CMake's lists
string(REGEX MATCHALL "[^\n]+// error: [^\n]+" lines "${text}")

foreach(line IN LISTS lines)
  string(REGEX MATCH "^ *(.*[^ ]) +// error: (.*)" _ "${line}")
  set(words "${CMAKE_MATCH_2}")
  string(REPLACE "<semicolon>" ";" mistake "${CMAKE_MATCH_1}")
  string(MD5 name "${mistake}")
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "@opening@\n@mistake@\n}\n" @ONLY)
  add_test(NAME "the first error says: ${words}"
           COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 --extended-lambda -w -I${PROJECT_SOURCE_DIR}/include -ptx ${name}.cu)
  set_tests_properties("the first error says: ${words}" PROPERTIES PASS_REGULAR_EXPRESSION "^[^\n]*error[^\n]*${words}")
endforeach()

add_test(NAME "a compiler without CUDA gets one error"
         COMMAND ${CMAKE_CXX_COMPILER} -fsyntax-only -x c++ -I${PROJECT_SOURCE_DIR}/include
                 ${CMAKE_CURRENT_SOURCE_DIR}/without_cuda.cpp)
set_tests_properties("a compiler without CUDA gets one error" PROPERTIES PASS_REGULAR_EXPRESSION "from a .cu file"
                                                                         FAIL_REGULAR_EXPRESSION "error:.*error:")
