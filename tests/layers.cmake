# Fails on an include that points up the layers of docs/architecture.md, and on a header that has grown too long.
cmake_minimum_required(VERSION 4.4)
set(layers core tuning shapes runtime device operators transform transpose axis reduce fused segments concat) # lowest first
set(most_lines 300)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../include)
file(GLOB_RECURSE headers RELATIVE ${root} ${root}/*.cuh)

function(find_height header height)
  list(LENGTH layers found) # public headers are on top
  if(header STREQUAL gpukit/version.cuh)
    set(found 0) # only macros, from which the namespace gets its name
  elseif(header MATCHES "^gpukit/detail/([^/]*)")
    list(FIND layers ${CMAKE_MATCH_1} found)
  endif()
  if(found EQUAL -1)
    message(SEND_ERROR "${header} is in no layer")
  endif()
  set(${height} ${found} PARENT_SCOPE)
endfunction()

foreach(header IN LISTS headers)
  find_height(${header} own_height)
  file(READ ${root}/${header} text)
  string(REGEX MATCHALL "#include <gpukit/[^>]+" includes "${text}")
  list(TRANSFORM includes REPLACE "#include <" "")
  foreach(included IN LISTS includes)
    find_height(${included} height)
    if(height GREATER own_height)
      message(SEND_ERROR "${header} includes ${included}, which is above it")
    endif()
  endforeach()

  string(REGEX MATCHALL "\n" line_ends "${text}")
  list(LENGTH line_ends lines)
  if(lines GREATER most_lines)
    message(SEND_ERROR "${header} has ${lines} lines: split it")
  endif()
endforeach()
