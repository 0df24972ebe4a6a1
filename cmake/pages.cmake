# Makes `pages_source`, which holds the pages of src/cli/pages. In a page, @NAME@ stands for the
# text of the file NAME.

set(pages_source ${PROJECT_BINARY_DIR}/pages.cpp)
block()
  set(folder ${PROJECT_SOURCE_DIR}/src/cli/pages)
  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  foreach(part IN LISTS parts)
    file(READ ${folder}/${part} ${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${part})
  endforeach()
  string(CONFIGURE "${status.html}" status_page @ONLY)
  string(CONFIGURE "${report.html}" report_page @ONLY)
  configure_file(cmake/pages.cpp.in ${pages_source} @ONLY)
endblock()
