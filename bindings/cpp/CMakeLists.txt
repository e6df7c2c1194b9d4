cmake_minimum_required(VERSION 3.18)
project(feedline_cpp LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/../plan.schema.json)
set(builders ${CMAKE_CURRENT_BINARY_DIR}/include/feedline/builders.h)
add_custom_command(
  OUTPUT ${builders}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${schema} ${builders}
  DEPENDS generate.py ../schema_calls.py ${schema})

add_library(feedline STATIC src/value.cpp src/loader.cpp ${builders})
target_compile_features(feedline PUBLIC cxx_std_20)
target_include_directories(feedline PUBLIC include ${CMAKE_CURRENT_BINARY_DIR}/include)

# A program that uses Arrow already shares its copy. Otherwise the pyarrow wheel has the headers and the library.
if(TARGET Arrow::arrow_shared)
  target_link_libraries(feedline PUBLIC Arrow::arrow_shared)
else()
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow)
  file(GLOB arrow_libraries ${pyarrow}/libarrow.*)
  if(NOT pyarrow OR NOT arrow_libraries)
    message(FATAL_ERROR "Arrow was not found. Install it with: ${Python_EXECUTABLE} -m pip install pyarrow")
  endif()
  list(GET arrow_libraries 0 arrow_library)
  target_include_directories(feedline SYSTEM PUBLIC ${pyarrow}/include)
  target_link_libraries(feedline PUBLIC ${arrow_library})
endif()

add_executable(example EXCLUDE_FROM_ALL example.cpp)
target_link_libraries(example PRIVATE feedline)
