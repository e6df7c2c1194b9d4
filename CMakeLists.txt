cmake_minimum_required(VERSION 3.18)
project(feedline LANGUAGES NONE)

option(FEEDLINE_REQUIRE_NATIVE "Fail instead of installing without the kernels" OFF)

# Without a compiler or the headers, the package installs on its Pillow/NumPy path.
macro(do_without_kernels missing)
  if(FEEDLINE_REQUIRE_NATIVE)
    message(FATAL_ERROR "feedline's kernels need ${missing}")
  endif()
  message(WARNING "Building feedline without its kernels, which need ${missing}")
  return()
endmacro()

if(WIN32)
  do_without_kernels("Linux or macOS")
endif()
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  do_without_kernels("a C++17 compiler")
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(JPEG QUIET)
if(JPEG_FOUND)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${JPEG_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_LIBRARIES ${JPEG_LIBRARIES})
  check_cxx_symbol_exists(jpeg_crop_scanline "cstdio;jpeglib.h" JPEG_IS_TURBO)
endif()
if(NOT JPEG_FOUND OR NOT JPEG_IS_TURBO)
  do_without_kernels("the headers of libjpeg-turbo")
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  do_without_kernels("Python's headers")
endif()
find_package(nanobind CONFIG REQUIRED)

# nanobind's own library compiles much faster as one file.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
# No GIL guards the kernels' state: it belongs to one call, one job or one thread, or is atomic or locked.
# nanobind applies STABLE_ABI from Python 3.12 on, and FREE_THREADED in its place where there is no GIL.
nanobind_add_module(_native NOMINSIZE STABLE_ABI FREE_THREADED NB_DOMAIN feedline ${sources})
set_target_properties(_native PROPERTIES UNITY_BUILD OFF)
target_include_directories(_native PRIVATE native)
target_link_libraries(_native PRIVATE JPEG::JPEG)
if(NOT MSVC)
  # A fused multiply-add rounds once, and would give other draws and filter weights than Python and Pillow.
  target_compile_options(_native PRIVATE -ffp-contract=off -Wall -Wextra)
endif()

# Only the entry point is exported. Otherwise another libjpeg in the process would answer our calls to a linked-in one.
if(APPLE)
  target_link_options(_native PRIVATE LINKER:-exported_symbol,_PyInit__native)
elseif(UNIX)
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__native; local: *; };\n")
  target_link_options(_native PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")
endif()
# A shared libjpeg outside the system's folders, as JPEG_ROOT may name, has to be found again on import.
get_filename_component(jpeg_folder "${JPEG_LIBRARY}" DIRECTORY)
if(NOT JPEG_LIBRARY MATCHES "\\.a$" AND NOT jpeg_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  set_property(TARGET _native APPEND PROPERTY INSTALL_RPATH "${jpeg_folder}")
endif()
install(TARGETS _native LIBRARY DESTINATION feedline)
