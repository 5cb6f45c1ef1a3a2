kiln_component(tune COLD PRIVATE kiln_model kiln_execute kiln_passes)
