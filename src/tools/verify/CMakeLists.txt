kiln_component(verify COLD USES kiln_model)
