kiln_component(emit_tflite COLD USES kiln_graph kiln_tflite_wire)
