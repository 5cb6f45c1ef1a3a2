find_library(KILN_UTF8PROC_LIBRARY utf8proc REQUIRED)
kiln_component(compose COLD USES kiln_graph PRIVATE ${KILN_UTF8PROC_LIBRARY})
