kiln_component(inspect COLD USES kiln_model PRIVATE kiln_passes kiln_plan kiln_reference)
