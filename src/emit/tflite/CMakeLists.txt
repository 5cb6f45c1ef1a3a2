kiln_component(emit_tflite COLD USES kiln_graph PRIVATE kiln_tflite_wire)
