kiln_component(verify USES kiln_model)
