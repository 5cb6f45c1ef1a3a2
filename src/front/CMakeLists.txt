kiln_component(front COLD USES kiln_convert kiln_inspect kiln_verify PRIVATE kiln_import_tflite)
