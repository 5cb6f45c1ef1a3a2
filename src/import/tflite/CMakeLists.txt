find_library(KILN_ZIP_LIBRARY zip REQUIRED)

kiln_component(import_tflite COLD USES kiln_import_common
  PRIVATE kiln_import_tensorflow kiln_tflite_wire ${KILN_ZIP_LIBRARY})
